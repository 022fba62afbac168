//! A file for each way of showing results. Each returns text; none prints.

pub mod info;
pub mod samples;
pub mod table;

use comfy_table::{CellAlignment, Table, presets};

use crate::{DeviceInfo, DeviceKind};

/// What every screen fits in.
pub const WIDTH: usize = 100;

/// Such as `NVIDIA H200 · Vulkan, NVIDIA 580.178 · subgroup 32`.
pub fn device_line(device: &DeviceInfo) -> String {
    let api = device.driver.as_ref().map_or(device.api.clone(), |driver| format!("{}, {driver}", device.api));
    let subgroup = device.subgroup.as_ref().map(|sizes| format!("subgroup {sizes}"));
    let mut line = wrap(&[device.name.clone(), api].into_iter().chain(subgroup).collect::<Vec<_>>().join(" · "), "");
    if device.kind == DeviceKind::Software {
        line += "\nsoftware adapter: shaders run on the CPU, so these figures say nothing of any GPU";
    }
    line
}

/// Breaks `text` into lines that fit the screen; all but the first start with `indent`.
pub fn wrap(text: &str, indent: &str) -> String {
    textwrap::fill(
        text,
        textwrap::Options::new(WIDTH).subsequent_indent(indent).word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

/// Lines up `rows` in columns without rules. Those in `right` are aligned to the right.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>, right: &[usize]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if right.contains(&index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}
