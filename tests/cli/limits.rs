//! Input past a stated limit is refused at once, in little memory.

use rig::Rig;

use crate::sandbox::Sandbox;

/// Under a cap of 1 GB, and of one second of processor time, which a busy machine does not stretch.
fn refuses(sandbox: &Sandbox, args: &str, words: &str) {
    let ran = sandbox.shell(&format!("ulimit -d 976562; ulimit -t 1; exec wgbench {args}"));
    let said: String = ran.stderr.chars().take(1000).collect();
    assert!(ran.code == 2 && said.contains(words) && ran.stderr.len() < 1000, "{args:.80}: exit {}, {said}", ran.code);
}

#[test]
fn flags_past_their_limits() {
    let sandbox = Sandbox::on(Rig::none());
    let values = (1..=100).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    for (args, words) in [
        ("gemm 16777217", "limit of 16777216"),
        ("gemm 8 --batch 18446744073709551616", "limit of 16777216"),
        ("gemm 8 --iters 100001", "limit of 100000"),
        ("forward --layers 513", "limit of 512"),
        (
            &format!(
                "gemm 8{}",
                "abcdefghijkl".chars().map(|key| format!(" --sweep {key}={values}")).collect::<String>()
            ),
            "limit of 10000 rows",
        ),
    ] {
        refuses(&sandbox, args, words);
    }
}

#[test]
fn sizes_whose_products_pass_64_bits() {
    let sandbox = Sandbox::new();
    let most = "16777216";
    for args in [
        format!("gemm {most} --batch {most} --beta 1"),
        format!("attention --batch {most} --heads {most} --seq {most} --head-dim 256 --causal"),
        format!("forward --batch {most} --seq {most} --layers 512"),
        format!("ffn --batch {most} --seq {most} --hidden 1048576 --intermediate {most}"),
        format!("ffn --batch 4 --seq {most} --hidden 1048576 --intermediate {most}"),
        format!("model --batch {most} --prompt {most} --prompt-chunk {most}"),
        format!("conv2d --batch {most} --height {most} --in-channels {most} --out-channels {most} --filter 255"),
        format!("norm --rows {most} --hidden 1048576"),
    ] {
        refuses(&sandbox, &args, "error: ");
    }
}

#[test]
fn files_that_are_too_large() {
    let sandbox = Sandbox::on(Rig::none());
    for (name, args, limit) in [
        ("s.toml", "run s.toml", "4.00 MiB"),
        ("s.csv", "run s.csv", "4.00 MiB"),
        ("c.json", "forward --model c.json", "4.00 MiB"),
        ("k.wgsl", "gemm 8 --kernel k.wgsl", "512 KiB"),
        ("k.hip", "gemm 8 --kernel k.hip", "512 KiB"),
        ("r.json", "report r.json", "256 MiB"),
        ("r.json", "run --resume r.json", "256 MiB"),
    ] {
        std::fs::File::create(sandbox.path(name)).unwrap().set_len(1 << 40).unwrap();
        refuses(&sandbox, args, &format!("limit of {limit}"));
    }
    refuses(&sandbox, "run /dev/zero", "limit of 4.00 MiB");
}

#[test]
fn files_that_nest_too_deeply_or_hold_too_many_rows() {
    let sandbox = Sandbox::new();
    let nested = |open: &str, close: &str| open.repeat(50_000) + "1" + &close.repeat(50_000);
    let shader = |code: String| {
        format!("//! bindings: a, b, c\n//! grid: 1\n{code}\n@compute @workgroup_size(1) fn main() {{}}")
    };
    let chain = |link: fn(u32) -> String| shader((0..15_000).map(link).collect());
    let sizes = (1..=22).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    for (name, text, words) in [
        ("s.toml", format!("[[row]]\nm = {}", nested("[", "]")), "s.toml:2"),
        ("s.toml", format!("[[row]]\nm = {}", nested("{a=", "}")), "s.toml:2"),
        ("s.toml", format!("[[row]]\n{} = 1", "a.".repeat(50_000) + "a"), "s.toml:"),
        ("s.toml", format!("[[row]]\nop = 'gemm'\nm = [{sizes}]\nn = [{sizes}]\nk = [{sizes}]"), "limit of 10000 rows"),
        ("s.toml", "[[row]]\nop = 'gemm'\nm = 1\n".repeat(40_000), "limit of 10000 rows"),
        ("s.toml", format!("include = [{}]", "'all',".repeat(50_000)), "limit of 10000 rows"),
        ("s.csv", "op,m,n,k,time_ms\n".to_owned() + &"gemm,1,1,1,1\n".repeat(300_000), "limit of 10000 rows"),
        ("r.json", format!("{{\"format\": 1, \"x\": {}}}", nested("[", "]")), "recursion limit"),
        ("c.json", format!("{{\"x\": {}}}", nested("[", "]")), "recursion limit"),
        ("k.wgsl", shader(format!("const X = {};", nested("(", ")"))), "k.wgsl:3:"),
        ("k.wgsl", shader(format!("fn f() {}", nested("{", "}"))), "k.wgsl:3:"),
        ("k.wgsl", shader(format!("alias T = {};", nested("array<", ">"))), "k.wgsl:3:"),
        ("k.wgsl", shader(format!("const X = {};", nested("1+", ""))), "k.wgsl:3:"),
        ("k.wgsl", shader(format!("const X = {};", nested("- ", ""))), "k.wgsl:3:"),
        ("k.wgsl", chain(|n| format!("const X{n} = X{};\n", n + 1)), "limit of"),
        ("k.wgsl", chain(|n| format!("fn f{n}() {{ f{}(); }}\n", n + 1)), "limit of"),
        ("k.wgsl", shader(format!("fn f() {{ if true {{}} {}}}", "else if true {} ".repeat(20_000))), "limit of"),
        ("k.wgsl", shader("//! grid: 1\n".repeat(20_000)), "limit of 32"),
    ] {
        sandbox.write(name, text);
        let command = match name {
            "r.json" => "report",
            "c.json" => "forward --model",
            "k.wgsl" => "gemm 8 --kernel",
            _ => "run",
        };
        refuses(&sandbox, &format!("{command} {name}"), words);
    }
}

#[test]
fn the_deepest_shader_within_the_limits_overflows_no_stack() {
    let sandbox = Sandbox::on(Rig::none());
    let calls: String = (0..980).map(|n| format!("fn f{n}() {{ f{}(); }}\n", n + 1)).collect();
    let branches = "else if N == 0u {} ".repeat(1000);
    let sum = format!("{}x{}", "(".repeat(120), ")".repeat(120));
    let last = format!("fn f980() {{ var x = 1; if M == 0u {{}} {branches} x = {sum}{}; }}", " + x".repeat(1000));
    sandbox.write("k.wgsl", format!("{}\n{calls}{last}", include_str!("../../examples/kernels/gemm.wgsl")));
    let ran = sandbox.run("shader gemm 8 --kernel k.wgsl --web");
    assert!(ran.stdout.contains("fn f980") || (ran.code == 2 && ran.stderr.contains("k.wgsl")), "{}", ran.stderr);
}

#[test]
fn a_row_may_outlast_the_budget_or_keep_out_of_runs_that_change_it() {
    let sandbox = Sandbox::new();
    let rows = ["m=8", "m=9;always=true", "m=10;only_unchanged=true"].map(|row| format!("op='gemm';{row}"));
    sandbox.write("s.toml", crate::sandbox::suite(rows).replace("1e9", "1e-9"));
    let statuses = |flags: &str| -> Vec<_> {
        sandbox.rows(&format!("run s.toml {flags}"), 0).iter().map(|row| row["status"].clone()).collect()
    };
    assert_eq!(statuses(""), ["skipped", "ok", "skipped"]);
    assert_eq!([statuses("--dtype f16"), statuses("--kernel naive")], [["skipped", "ok"]; 2]);
    assert!(
        sandbox.stdout("run quick --list").contains("q4_0")
            && !sandbox.stdout("run quick --list --dtype tf32").contains("q4_0")
    );
}
