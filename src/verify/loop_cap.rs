//! Finds out whether llvmpipe has cut a shader's loops short.
//!
//! That driver allows an invocation 65,535 trips in all, and after those lets each loop run just once. So a short loop
//! at each exit of the entry point shows whether the trips ran out.

use std::sync::Arc;

use crate::{
    shader::{
        Binding, Dispatch, Program,
        text::{self, Language, Token},
    },
    workload::TensorId,
};

/// The bytes of the flag, whose first word becomes 1. Its second stays 0, which the compiler cannot know.
pub const FLAG_BYTES: u64 = 16;

const CALL: &str = "wgbench_test_the_loop_cap();";

/// `dispatch` with that test added. `flag` must hold zeros.
pub fn with_test(dispatch: &Dispatch, flag: TensorId) -> Option<Dispatch> {
    let source = &dispatch.program.source;
    let code = text::without_comments(source, Language::Wgsl);
    let tokens: Vec<Token> = text::tokens(&code).collect();
    let start = tokens.windows(2).position(|pair| pair[0].text == "fn" && pair[1].text == dispatch.entry)?;
    let (mut edited, mut copied, mut depth) = (String::new(), 0, 0);
    for token in &tokens[start..] {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        let is_end = token.text == "}" && depth == 0;
        if is_end || token.text == "return" {
            edited += &format!("{}{CALL}", &source[copied..token.at]);
            copied = token.at;
        }
        if is_end {
            break;
        }
    }
    let slot = (0..).find(|&slot| !dispatch.places().any(|place| place == (0, slot)))?;
    edited += &format!(
        "{}
        @group(0) @binding({slot}) var<storage, read_write> wgbench_flag: array<u32>;
        fn wgbench_test_the_loop_cap() {{
            var trips = 0u;
            while trips < wgbench_flag[1] + 3u {{ trips++; }}
            if trips < 3u {{ wgbench_flag[0] = 1u; }}
        }}",
        &source[copied..]
    );
    let mut tested = dispatch.clone();
    tested.program = Arc::new(Program { source: edited, ..(*dispatch.program).clone() });
    tested.bindings.push(Binding { group: 0, slot, tensor: flag, bytes: 0..FLAG_BYTES, written: true });
    Some(tested)
}
