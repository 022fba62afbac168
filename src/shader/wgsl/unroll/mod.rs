//! Unrolls the loops that a shader marks, and turns its local arrays into variables.
//!
//! A driver keeps an array in registers only if every index is a constant, and naga cannot hold cooperative matrices
//! in an array at all. Drivers also leave long loops rolled. With this pass a shader can still have arrays and loops:
//!
//! ```text
//! var sums: array<f32, 2>;                         var sums_0 = f32(); var sums_1 = f32();
//! for (var i = 0u; i < 2u; i++) { // unroll   →    sums_0 += term(0u);
//!     sums[i] += term(i);                          sums_1 += term(1u);
//! }
//! ```
//!
//! - A loop that is marked `// unroll`, or `// unroll if CONDITION`, is written out. Its bounds must be constant.
//! - An array that is declared as above, with no value, becomes variables if all its indices turn out constant.
//!   So does a copy of it that `let` makes.
//! - An `if` whose condition is constant is replaced by the branch that it takes.
//! - The text ends with assertions of the constants that all this relied on, since someone may take it away and
//!   change them.

mod constant;
mod scope;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use self::{scope::Scope, writer::Writer};
use crate::shader::text::{Language, Token, tokens, without_comments};

const MARK: &str = "// unroll";

/// `text` with its marked loops unrolled. It may use the constants that `beside` declares. A text without a mark stays
/// as it is.
pub fn unroll(text: &str, beside: &str) -> Result<String, String> {
    if !text.contains(MARK) {
        return Ok(text.to_owned());
    }
    let (code, other_code) = (without_comments(text, Language::Wgsl), without_comments(beside, Language::Wgsl));
    let [own, others] = [&code, &other_code].map(|code| tokens(code).collect::<Vec<Token>>());
    let (file, other_file) = (tree::parse(text, &own), tree::parse(beside, &others));

    // Whether an array must stay one shows only after its declaration has been written, so that takes another try.
    let mut kept_arrays = Vec::new();
    loop {
        let known = kept_arrays.len();
        let scope = Scope::new(file.iter().chain(&other_file));
        let unrolled = Writer::new(text, scope, &mut kept_arrays).file(&file)?;
        if kept_arrays.len() == known {
            return Ok(unrolled);
        }
    }
}
