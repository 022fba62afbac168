//! What the browser says of its adapter. wgpu passes on only the description, which is usually empty.

use std::cell::RefCell;

use serde::Deserialize;

use crate::{DeviceInfo, DeviceKind, device::MatrixShape};

/// Browsers give these in lower case.
const VENDORS: [&str; 9] = ["AMD", "NVIDIA", "Intel", "Apple", "Arm", "Qualcomm", "Google", "Mesa", "Microsoft"];

/// The token of a user agent that holds each browser's version. Later ones are also claimed by earlier browsers.
const BROWSERS: [(&str, &str); 4] =
    [("Firefox/", "Firefox"), ("Edg/", "Edge"), ("Chrome/", "Chrome"), ("Version/", "Safari")];

/// `GPUAdapterInfo`, and the browser's user agent.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    vendor: String,
    architecture: String,
    description: String,
    agent: String,
    /// What Chrome's experimental subgroup matrices offer. `assets/web/adapter.js` turns them on.
    matrices: Vec<MatrixShape>,
}

thread_local! {
    /// The worker gives it before the adapter is listed.
    pub static IDENTITY: RefCell<Identity> = RefCell::default();
}

/// `info` with what the browser adds. Kernels choose their tiles by the vendor.
pub fn named(info: DeviceInfo) -> DeviceInfo {
    IDENTITY.with_borrow(|identity| identity.name(info))
}

impl Identity {
    fn name(&self, info: DeviceInfo) -> DeviceInfo {
        let known = VENDORS.into_iter().find(|name| name.eq_ignore_ascii_case(&self.vendor));
        let vendor = known.unwrap_or(&self.vendor);
        let family = format!("{vendor} {}", self.architecture);
        // A description may be the maker's name alone, which says less than the architecture does.
        let description = Some(self.description.trim()).filter(|it| !it.eq_ignore_ascii_case(vendor));
        let name =
            description.into_iter().chain([family.trim()]).find(|name| !name.is_empty()).unwrap_or("Unnamed GPU");
        let matrices = (!self.matrices.is_empty()).then(|| "chromium-experimental-subgroup-matrix".to_owned());
        let emulated = ["swiftshader", "llvmpipe", "software", "warp"].contains(&self.architecture.as_str());
        DeviceInfo {
            name: name.to_owned(),
            vendor: (!vendor.is_empty()).then(|| vendor.to_owned()),
            kind: if emulated { DeviceKind::Software } else { info.kind },
            driver: self.browser(),
            features: info.features.iter().cloned().chain(matrices).collect(),
            matrix_shapes: self.matrices.clone(),
            ..info
        }
    }

    fn browser(&self) -> Option<String> {
        BROWSERS.into_iter().find_map(|(token, name)| {
            let (_, version) = self.agent.split_once(token)?;
            Some(format!("{name} {}", version.split(['.', ' ']).next()?))
        })
    }
}
