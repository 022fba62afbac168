//! hiprtc and NVRTC: from source to a code object for one architecture.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int},
    ptr::null,
};

use super::{
    api::{Handle, Rtc, text},
    search::Found,
};
use crate::{Error, Result, device::Backend, shader::Program};

/// The start of a log says what went wrong; the rest follows from that.
const LOG_CHARACTERS: usize = 600;
const LOG_LINES: usize = 20;

pub struct Compiler {
    rtc: Rtc,
    options: Vec<CString>,
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

impl Compiler {
    /// With no `architecture`, hiprtc compiles for the current device.
    pub fn new(found: &Found, runtime: Backend, architecture: &str) -> Result<Self> {
        // Warnings, mostly of constants that a kernel has no use for, would bury its errors.
        let mut options = vec![c_string("-std=c++17"), c_string("-w")];
        options.extend((runtime == Backend::Hip).then(|| c_string("-O3")));
        options.extend((!architecture.is_empty()).then(|| c_string(&format!("--gpu-architecture={architecture}"))));
        Ok(Self { rtc: Rtc::bind(found, runtime)?, options })
    }

    /// Asks hiprtc for waves of `size`. Only RDNA has a choice, and its default is 32.
    pub fn with_wave_size(mut self, size: Option<u32>) -> Self {
        self.options.extend((size == Some(64)).then(|| c_string("-mwavefrontsize64")));
        self
    }

    pub fn compile(&self, program: &Program) -> Result<Vec<u8>> {
        let (rtc, source, mut handle) = (self.rtc, c_string(&program.source), Handle::default());
        let options: Vec<_> = self.options.iter().map(|option| option.as_ptr()).collect();
        let failed = |why: String| Error::Driver(format!("{} does not compile: {why}", program.label));
        // SAFETY: both texts end in NUL and outlive the call; there are no headers.
        let status = unsafe { (rtc.create)(&mut handle, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null()) };
        if status != 0 {
            return Err(failed(format!("error {status}")));
        }
        let fetch = |size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
                     contents: unsafe extern "C" fn(Handle, *mut c_char) -> c_int| {
            let mut length = 0;
            // SAFETY: the program is live, and the buffer holds the size that it reports, and a NUL.
            unsafe {
                (size(handle, &mut length) == 0).then_some(())?;
                let mut bytes = vec![0u8; length + 1];
                (contents(handle, bytes.as_mut_ptr().cast()) == 0).then_some(bytes)
            }
        };
        // SAFETY: the program is live, and the options are C strings that `self` keeps.
        let status = unsafe { (rtc.compile)(handle, options.len() as c_int, options.as_ptr()) };
        let code = (status == 0).then(|| fetch(rtc.code_size, rtc.code)).flatten().ok_or_else(|| {
            let log = text(&fetch(rtc.log_size, rtc.log).unwrap_or_default());
            let from_error = log.lines().skip_while(|line| log.contains("error") && !line.contains("error"));
            if !program.built_in {
                let lines =
                    from_error.take(LOG_LINES).map(|line| line.chars().take(LOG_CHARACTERS).collect::<String>());
                return Error::Input(format!(
                    "{} does not compile:\n{}",
                    program.label,
                    lines.collect::<Vec<_>>().join("\n")
                ));
            }
            let words = from_error.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
            failed(format!("status {status}: {}", words.chars().take(LOG_CHARACTERS).collect::<String>()))
        });
        // SAFETY: the program is live, and is not used again.
        unsafe { (rtc.destroy)(&mut handle) };
        code
    }
}
