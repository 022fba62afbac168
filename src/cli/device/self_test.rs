//! `wgbench doctor --self-test`: checks every kernel, type and back end of one card, for a bug report.

use std::{cell::RefCell, path::Path};

use crate::{
    Cache, Control, Error, Event, Options, Record, Result, Row, Schedule, Spec, Status, Suite,
    cli::{Exit, adapter::AdapterArgs, files, interrupt, progress::Progress, show},
    output::{terminal::printable, wrap},
};

const SUITE: &str = include_str!("../../../assets/suites/self-test.toml");

/// The terminal lists this many of the rows that went wrong. The file has them all.
const MAX_LISTED: usize = 10;

pub fn main(adapter: &AdapterArgs, path: &Path) -> Result<Exit> {
    if adapter.wants_all() {
        return Err(Error::Input("--self-test checks one card at a time; name one adapter".to_owned()));
    }
    files::check_writable(path)?;
    let (_, mut device) = adapter.select()?.swap_remove(0);
    // A back end that is named runs every row, and not only the vendor's.
    device.use_backends(&device.backends())?;
    let options = Options { check_only: true, cache: Cache::Hot, ..Options::default() };
    let schedule = Schedule::new(&Suite::parse("self-test", SUITE, &Spec::default())?, &options)?;
    let progress = Progress::new();
    interrupt::catch();
    pollster::block_on(device.probe(&Control::new(interrupt::stop(), &|event| progress.show(&event))))?;

    let mut info = device.info().clone();
    info.pci = None;
    let record = RefCell::new(Record::new(info).with_label(Some("self-test")));
    let save = || files::write(path, record.borrow().to_json().as_bytes());
    let home = std::env::home_dir().map(|home| home.display().to_string());
    let keep = |event: Event| {
        progress.show(&event);
        if let Event::Finished(outcome) = event {
            let reason = outcome.row.reason.as_deref().map(|text| without_folders(text, home.as_deref()));
            record.borrow_mut().add(Row { reason, ..outcome.row.clone() });
            // A driver may crash the process, and the file then shows how far it got. The last save reports any error.
            save().unwrap_or_default();
        }
    };
    let ended = pollster::block_on(device.run_schedule(&schedule, &Control::new(interrupt::stop(), &keep)));
    progress.clear();
    let (saved, record) = (save(), record.borrow());
    show(&printable(&summary(&record)))?;
    saved?;
    show(&format!("\nsaved {}, which names no user, machine or folder; attach it to a bug report\n", path.display()))?;
    ended.map(|()| if record.results.iter().any(Row::is_broken) { Exit::Failed } else { Exit::Fine })
}

/// `text` with only the last part of each path, since a folder may be named after its user.
fn without_folders(text: &str, home: Option<&str>) -> String {
    let text = home.filter(|home| home.len() > 1).map_or(text.to_owned(), |home| text.replace(home, "/~"));
    let shorten = |word: &str| match word.trim_start_matches(['(', '`', '"', '\'']) {
        path if path.starts_with('/') || path.contains(":\\") => {
            format!("…/{}", path.rsplit(['/', '\\']).next().unwrap_or_default())
        }
        _ => word.to_owned(),
    };
    text.split(' ').map(shorten).collect::<Vec<_>>().join(" ")
}

fn summary(record: &Record) -> String {
    let mut lines = vec![record.device.name.clone()];
    let mut backends: Vec<_> = record.results.iter().map(|row| &row.backend).collect();
    backends.sort();
    backends.dedup();
    for backend in backends {
        let count =
            |status| record.results.iter().filter(|row| row.backend == *backend && row.status == status).count();
        let counts = [Status::Ok, Status::Wrong, Status::Failed, Status::Skipped].map(|status| (count(status), status));
        let said: Vec<_> =
            counts.iter().filter(|it| it.0 > 0).map(|(count, status)| format!("{count} {status}")).collect();
        lines.push(format!("  {backend}: {}", said.join(", ")));
    }
    if record.results.iter().any(|row| row.status == Status::Skipped) {
        lines.push("A skipped row asks for something that the kernel or the card does not have.".to_owned());
    }
    for row in record.results.iter().filter(|row| row.is_broken()).take(MAX_LISTED) {
        let [kernel, reason] = [&row.kernel, &row.reason].map(|text| text.as_deref().unwrap_or_default());
        lines.push(wrap(&format!("{}: {}, {kernel} ({}): {reason}", row.status, row.label(), row.backend), "  "));
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_folder_is_left_in_a_reason() {
        let said = r"no libx.so (/home/A B/env/libx.so: bad); looked in /srv/ab/lib, C:\Users\ab\lib. Try a/b";
        assert_eq!(
            super::without_folders(said, Some("/home/A B")),
            "no libx.so …/libx.so: bad); looked in …/lib, …/lib. Try a/b"
        );
    }
}
