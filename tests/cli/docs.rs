//! The commands that the manual and the help show.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rig::Rig;

use crate::{sandbox::Sandbox, terminal};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    pages.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

/// The lines of a page's code blocks that call wgbench, or prepare a file for it.
fn commands(page: &str) -> Vec<String> {
    let mut in_block = false;
    let lines = page.lines().filter(|line| {
        in_block = if line.starts_with("```") { *line == "```sh" } else { in_block };
        in_block && ["wgbench", "cp ", "sed "].iter().any(|start| line.starts_with(start))
    });
    lines.map(str::to_owned).collect()
}

/// With the files that the commands take for granted.
fn furnished(rig: Rig) -> Sandbox {
    let sandbox = Sandbox::on(rig);
    let set_up = concat!(
        "ROOT='",
        env!("CARGO_MANIFEST_DIR"),
        "'; cp -r \"$ROOT/examples\" . && mkdir -p results/fleet-1234 results/reference path/to && ",
        "for to in before.json after.json measured.json results/a.json results/reference/a.json results/fleet-1234/a.json; do ",
        "cp \"$ROOT/results/reference/nvidia-h200.json\" $to; done"
    );
    assert_eq!(sandbox.shell(set_up).code, 0);
    sandbox.write("Llama-3.1-8B-Q4_K_M.gguf", include_bytes!("../fixtures/llama-header.gguf"));
    sandbox.write("predictions.csv", "op,dtype,m,n,k,predicted_ms\ngemm,f32,256,256,256,1\n");
    for name in ["config.json", "path/to/config.json"] {
        sandbox.write(
            name,
            r#"{"model_type": "llama", "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2,
                "num_hidden_layers": 1, "vocab_size": 40}"#,
        );
    }
    sandbox
}

/// The same command at a size that a software adapter finishes in a moment.
fn smaller(command: &str) -> String {
    let command = command.split('#').next().unwrap().replace("model 7b --weights", "model config.json --weights");
    let shrunk = |word: &str| match word.parse::<u32>() {
        Ok(size @ 128..) => (size / 50).to_string(),
        _ => word.replace("m=2048", "m=32"),
    };
    let mut words: Vec<_> = command.split_whitespace().map(shrunk).collect();
    let more = match words.get(1).map_or("", String::as_str) {
        _ if words[0] != "wgbench" => "",
        "tune" if words.len() == 2 => "gemm/f32/m=32 --budget 1 --iters 1",
        "tune" => "--iters 1",
        "run" if words[2] == "arith" => "--filter 256³ --iters 1",
        "run" if words[2] == "peak" => "--filter fma --iters 1",
        "run" if words[2] == "quick" => "--filter 256³ --iters 1",
        "model" if !command.contains("--prompt") => "--layers 1 --prompt 0 --generate 2 --iters 1",
        "ffn" | "forward" => "--hidden 32 --intermediate 48 --heads 2 --kv-heads 2 --head-dim 16 --iters 1",
        "gemm" | "attention" | "model" | "norm" | "conv2d" | "run" => "--iters 1",
        _ => "",
    };
    words.push(more.to_owned());
    words.join(" ").replace("--budget 60", "--budget 1").replace("--height 56", "--height 5")
}

#[test]
fn every_command_is_accepted_as_it_stands() {
    let sandbox = furnished(Rig::none());
    let (mut all, pages) = (terminal::examples(&sandbox), pages());
    for (_, page) in &pages {
        all.extend(commands(page));
        // Those in running text too, unless they stand for many.
        let quoted = page.split('`').skip(1).step_by(2).filter(|text| text.starts_with("wgbench "));
        let is_whole = |text: &&str| !text.contains(|c: char| c.is_uppercase() || "…\n".contains(c));
        all.extend(quoted.filter(is_whole).map(str::to_owned));
    }
    assert!(all.len() > 60, "{all:#?}");
    for command in all.iter().filter(|command| !command.contains("--resume") && !command.contains("cpu")) {
        // A shader cannot be printed without a device, and later commands read it.
        let ran = sandbox.shell(&command.replace("> mine.", "> printed."));
        let lacks_device = ran.code == 3 || (command.contains("doctor") && ran.code == 1);
        let is_only_named = command.split(' ').count() == 2 && ran.stderr.contains("Usage:");
        assert!(ran.code == 0 || lacks_device || is_only_named, "{command}\n{}", ran.stderr);
    }
}

#[test]
fn each_pages_commands_run_in_order_at_a_small_size() {
    let mut count = 0;
    for (file, page) in pages() {
        let sandbox = furnished(Rig::system());
        for command in commands(&page) {
            // A comment gives the exit code of a command that is meant to fail.
            let code = command.split_once("# exit ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
            let ran = match command.contains(".hip").then(|| Rig::system().with_shim("emulate")) {
                Some(Some((rig, _folder))) => furnished(rig).shell(&smaller(&command)),
                Some(None) => continue,
                None => sandbox.shell(&smaller(&command)),
            };
            assert_eq!(ran.code, code, "{}: {}\n{}{}", file.display(), smaller(&command), ran.stdout, ran.stderr);
            count += 1;
        }
    }
    assert!(count > 25, "{count}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (file, page) in pages() {
        for target in
            page.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_anchor = || {
                let text = fs::read_to_string(&path).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor)
            };
            assert!(path.exists() && (anchor.is_empty() || has_anchor()), "{}: {target}", file.display());
        }
    }
}
