use super::unroll;

/// The unrolled statements of a function with this `body`, on one line.
fn unrolled(body: &str) -> Result<String, String> {
    let text = format!("const TWO = HALF / 2u;\nconst YES = TWO > 1u;\nfn f(n: u32) {{\n{body}\n}}\n");
    let text = unroll(&text, "const HALF = min(4u, 1u << 5u); const LOOP = LOOP;")?;
    let inside = text.split_once('{').unwrap().1.rsplit_once('}').unwrap().0;
    Ok(inside.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn assert_becomes(body: &str, expected: &str) {
    assert_eq!(unrolled(body).as_deref(), Ok(expected));
}

const TWICE: &str = "for (var i = 0u; i < TWO; i++) { // unroll\n";

#[test]
fn a_marked_loop_is_written_out_with_its_comments_once_and_other_loops_stay() {
    assert_becomes(
        &format!("{TWICE} // Why i.\n g(i, s.i); for (var i = 0u; i < 9u; i++) {{ h(i); break; }} }}"),
        "// Why i. g(0u, s.i); for (var i = 0u; i < 9u; i++) { h(i); break; } \
         g(1u, s.i); for (var i = 0u; i < 9u; i++) { h(i); break; }",
    );
}

#[test]
fn an_inner_loop_may_depend_on_an_outer_one_and_each_trip_has_its_own_names() {
    assert_becomes(
        &format!("{TWICE} for (var j = i; j <= HALF; j += 2u * TWO) {{ // unroll\n let i = i + j; g(i); }} }}"),
        "{ let i = 0u + 0u; g(i); } { let i = 0u + 4u; g(i); } { let i = 1u + 1u; g(i); }",
    );
}

#[test]
fn a_mark_may_have_a_condition() {
    let with = |condition| format!("for (var i = 0u; i < 1u; i++) {{ // unroll if {condition}\n g(i); }}");
    assert_becomes(&with("YES"), "g(0u);");
    assert_becomes(&with("!YES || TWO == 3u"), "for (var i = 0u; i < 1u; i++) { g(i); }");
}

#[test]
fn arrays_with_constant_indices_become_variables_and_so_do_their_copies() {
    assert_becomes(
        &format!(
            "var s: array<array<vec2<f32>, max(TWO, 1u)>, 1>; let t = s;
             {TWICE} const j = 1u - i; s[0][i][n] += t[i / 2u][j].x; }} g(s[0]);"
        ),
        "var s_0_0 = vec2<f32>(); var s_0_1 = vec2<f32>(); let t_0_0 = s_0_0; let t_0_1 = s_0_1; \
         { const j = 1u - 0u; s_0_0[n] += t_0_1.x; } { const j = 1u - 1u; s_0_1[n] += t_0_0.x; } g(array(s_0_0, s_0_1));",
    );
}

#[test]
fn an_array_stays_one_if_it_is_indexed_at_run_time_or_written_whole() {
    for other in ["g(s[n]);", "s = g();", "g(&s);"] {
        assert_becomes(
            &format!("var s: array<u32, 2>; {TWICE} s[i] = n; }} {other}"),
            &format!("var s: array<u32, 2>; s[0u] = n; s[1u] = n; {other}"),
        );
    }
}

#[test]
fn only_the_branches_that_can_be_taken_are_kept() {
    assert_becomes(
        &format!("{TWICE} if i == 1u {{ a(); }} else if n > i {{ b(); }} else if YES {{ c(); }} else {{ d(); }} }}"),
        "if n > 0u { b(); } else { c(); } a();",
    );
}

#[test]
fn the_constants_that_were_relied_on_are_asserted_and_an_unmarked_text_is_untouched() {
    let plain = "const A = 2u; const B = 1u;\nfn f() { for (var i = 0u; i < A; i++) {\n if true { g(B); } } }\n";
    assert_eq!(unroll(plain, "").unwrap(), plain);
    let text = unroll(&plain.replace("{\n", "{ // unroll\n"), "").unwrap();
    assert!(text.contains("const_assert A == 2u;") && !text.contains("const_assert B"), "{text}");
}

#[test]
fn what_cannot_be_unrolled_is_an_error() {
    let up_to = |end: &str, step: &str| format!("for (var i = 0u; i < {end}; {step}) {{ // unroll\n }}");
    for (body, why) in [
        (up_to("n", "i++"), "not constant"),
        (up_to("LOOP", "i++"), "not constant"),
        (up_to("TWO / (TWO - 2u)", "i++"), "divides by zero"),
        (up_to("TWO", "i *= 2u"), "count up"),
        (up_to("TWO", "i += 0u"), "limit"),
        (up_to("4000000000u", "i++"), "limit"),
        (format!("var s: array<array<f32, 99999>, 99999>; {TWICE} }}"), "limit"),
        (format!("var s: array<f32, 1>; {TWICE} s[i] = 0.0; }}"), "no element 1"),
        (format!("{TWICE} if n > i {{ break; }} }}"), "`break`"),
    ] {
        assert!(unrolled(&body).is_err_and(|said| said.contains(why)), "{body}: {:?}", unrolled(&body));
    }
}
