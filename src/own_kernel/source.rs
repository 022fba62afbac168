//! Takes in the text of a user's kernel, and holds it to what ours are trusted with.

use naga::valid::ModuleInfo;

use super::{depth, dialect, memory, portable};
use crate::{
    Error, Result,
    device::Target,
    shader::{BEGIN, END, Source, wgsl::Module},
};

impl Source {
    /// Blanks what was generated, so that what `wgbench shader` printed runs as it is, with its line numbers.
    pub fn from_user(path: &str, text: &str) -> Self {
        let mut generated = false;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let own = text.lines().map(|line| {
            generated |= line.contains(BEGIN);
            let kept = if generated { "" } else { line };
            generated &= !line.contains(END);
            kept
        });
        let text = own.collect::<Vec<_>>().join("\n").trim_end().to_owned() + "\n";
        Self { label: path.to_owned(), text, built_in: false, enables_subgroups: false }
    }

    /// A user's WGSL as naga takes it. It is refused if it nests too deeply for naga.
    pub fn into_wgsl(self) -> Result<Self> {
        depth::check(&self.text).map_err(|(line, why)| Error::Input(format!("{}:{line}: {why}", self.label)))?;
        let enables_subgroups = dialect::extensions(&self.text).iter().any(|name| name == "subgroups");
        Ok(Self { text: dialect::for_naga(&self.text), enables_subgroups, ..self })
    }
}

impl Module<'_> {
    /// Everything that a user's shader is held to, and a built-in one is trusted with.
    pub fn check_users(&self, source: &Source, target: &Target) -> Result<ModuleInfo> {
        let info = self.validate()?;
        memory::check(self)?;
        self.check_needs(target)?;
        if target.portable {
            portable::check(self, source)?;
        }
        Ok(info)
    }
}
