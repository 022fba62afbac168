//! Help, completions, and what reaches a terminal or a pipe.

use crate::sandbox::Sandbox;

const ESCAPE: char = '\x1b';

/// The commands that the help of `parent` lists.
fn commands(sandbox: &Sandbox, parent: &str) -> Vec<String> {
    let help = sandbox.stdout(&format!("{parent} --help"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|&name| name != "help").map(|name| format!("{parent} {name}")).collect()
}

/// The example in the help of every command.
pub fn examples(sandbox: &Sandbox) -> Vec<String> {
    let all = [vec![String::new()], commands(sandbox, ""), commands(sandbox, "shader")].concat();
    assert!(all.len() > 20, "{all:?}");
    let example = |command: &String| {
        let help = sandbox.stdout(&format!("{command} --help"));
        help.lines().find_map(|line| line.strip_prefix("Example: ")).unwrap_or_else(|| panic!("{help}")).to_owned()
    };
    all.iter().map(example).collect()
}

#[test]
fn bash_completes_commands_and_flags_and_other_shells_get_a_script() {
    let sandbox = Sandbox::new();
    let script = r#"source <(wgbench completions bash)
        complete() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _wgbench wgbench "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        complete wgbench att; complete wgbench run --res"#;
    sandbox.write("try.bash", script);
    assert_eq!(sandbox.shell("bash try.bash").stdout, "attention\n--resume\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(sandbox.stdout(&format!("completions {shell}")).contains("no-runtime-checks"), "{shell}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let coloured = |no_color: &str, args: &str| {
        let ran =
            Sandbox::new().shell(&format!("TERM=xterm NO_COLOR={no_color} script -qec 'wgbench {args}' /dev/null"));
        let mut codes = ran.stdout.split(ESCAPE).skip(1);
        codes.any(|code| code.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).starts_with('m'))
    };
    assert!(coloured("", "--help"));
    assert!(!coloured("1", "--help") && !coloured("1", "gemm --nothing") && !coloured("1", "gemm 8 --iters 1"));
}

#[test]
fn a_pipe_gets_plain_lines_and_no_noise_from_the_driver() {
    let sandbox = Sandbox::new();
    for args in ["--help", "info", "gemm 8 --iters 1 --kernel all"] {
        let ran = sandbox.shell(&format!("unset XDG_RUNTIME_DIR; wgbench {args}"));
        assert!(
            ran.code == 0 && !(ran.stdout + &ran.stderr).contains([ESCAPE, '\r']) && !ran.stderr.contains("error"),
            "{args}"
        );
    }
}

#[test]
fn every_reference_record_fits_the_screen() {
    let table = Sandbox::new().shell(concat!(
        "for f in '",
        env!("CARGO_MANIFEST_DIR"),
        "'/results/reference/*; do wgbench report \"$f\"; done"
    ));
    assert!(table.stdout.lines().count() > 200);
    assert_eq!(table.stdout.lines().find(|line| line.chars().count() > 100), None);
}
