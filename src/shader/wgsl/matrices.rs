//! The matrix kernels are written once, with wgpu's cooperative matrices. These passes respell them for the two
//! compilers that cannot take them as they are. Both leave whatever they do not recognise for the compiler to judge.

use crate::shader::text::{Language, without_comments};

/// `text` with Chrome's experimental subgroup matrices, which are the same operations under other names.
pub fn for_chrome(text: &str) -> String {
    let code = without_comments(text, Language::Wgsl);
    rewrite(text, &|word, rest| {
        let order = if word.ends_with('T') { "row_major" } else { "col_major" };
        match word {
            // Chrome cannot prove that the index of a subgroup is the same for all of its lanes.
            "wgpu_cooperative_matrix" => Some((
                "chromium_experimental_subgroup_matrix;\ndiagnostic(off, chromium.subgroup_matrix_uniformity)".into(),
                rest,
            )),
            "coopMultiplyAdd" => Some(("subgroupMatrixMultiplyAccumulate".into(), rest)),
            // Chrome has no such barrier, so a subgroup's lanes must be trusted to keep in step. The check of every
            // element shows whether they did.
            "subgroupBarrier" => Some((String::new(), rest.strip_prefix("();")?)),
            "coopLoad" | "coopLoadT" => {
                let (access, rest) = Access::parse(rest)?;
                let (Access { matrix, array, stride, .. }, index) = (&access, access.clamped_index(&code));
                Some((format!("subgroupMatrixLoad<{matrix}, {order}>(&{array}, {index}, {stride})"), rest))
            }
            "coopStore" | "coopStoreT" => {
                let (access, rest) = Access::parse(rest)?;
                let (Access { matrix, array, stride, .. }, index) = (&access, access.clamped_index(&code));
                Some((format!("subgroupMatrixStore<{order}>(&{array}, {index}, {matrix}, {stride})"), rest))
            }
            _ => {
                let (cols, rows) = word.strip_prefix("coop_mat")?.split_once('x')?;
                let (inside, rest) = rest.strip_prefix('<')?.split_once('>')?;
                let (scalar, role) = inside.split_once(',')?;
                let role =
                    [("A", "left"), ("B", "right"), ("C", "result")].into_iter().find(|it| it.0 == role.trim())?.1;
                Some((format!("subgroup_matrix_{role}<{scalar}, {cols}, {rows}>"), rest))
            }
        }
    })
}

/// `text` with an array of scalars in place of each array of `vec4` that holds matrices. Metal loads and stores a
/// matrix only through a pointer to a scalar, and naga hands it the pointer as it is.
pub fn for_metal(text: &str) -> String {
    let code = without_comments(text, Language::Wgsl);
    let accesses = ["coopLoad", "coopStore"].into_iter().flat_map(|name| code.split(name).skip(1));
    let arrays = accesses.filter_map(|rest| Some(Access::parse(rest.trim_start_matches('T'))?.0.array));
    let arrays: Vec<_> =
        arrays.filter(|array| code.contains(&format!("var<workgroup> {array}: array<vec4<"))).collect();
    flatten(text, &arrays)
}

fn flatten(text: &str, arrays: &[&str]) -> String {
    rewrite(text, &|word, rest| {
        if word.starts_with("coopLoad") || word.starts_with("coopStore") {
            let (Access { matrix, array, index, stride }, rest) =
                Access::parse(rest).filter(|it| arrays.contains(&it.0.array))?;
            let start = if word.starts_with("coopLoad") { format!("<{matrix}>(") } else { format!("({matrix}, ") };
            return Some((format!("{word}{start}&{array}[4u * ({index})], 4u * ({stride}))"), rest));
        }
        arrays.contains(&word).then_some(())?;
        if let Some(declared) = rest.strip_prefix(": array<vec4<") {
            let (scalar, declared) = declared.split_once(">,")?;
            let (length, rest) = declared.split_once(">;")?;
            let places = [0, 1, 2, 3].map(|element| format!("{word}[4u * i + {element}u]"));
            let writes: String =
                places.iter().zip(0..).map(|(place, element)| format!("{place} = quad[{element}]; ")).collect();
            let lines = [
                format!("{word}: array<{scalar}, 4u * ({})>;", length.trim()),
                format!("fn {word}_quad(i: u32) -> vec4<{scalar}> {{ return vec4({}); }}", places.join(", ")),
                format!("fn set_{word}_quad(i: u32, quad: vec4<{scalar}>) {{ {writes}}}"),
            ];
            return Some((lines.join("\n"), rest));
        }
        let (index, rest) = until(rest.strip_prefix('[')?, ']')?;
        let index = flatten(index, arrays);
        let read = format!("{word}_quad({index})");
        let assigned = ["=", "+=", "-=", "*=", "/="].into_iter().find_map(|sign| {
            Some((sign.trim_end_matches('='), until(rest.trim_start().strip_prefix(sign)?.strip_prefix(' ')?, ';')?))
        });
        let Some((operator, (value, rest))) = assigned else { return Some((read, rest)) };
        let value = flatten(value, arrays);
        let value = if operator.is_empty() { value } else { format!("{read} {operator} ({value})") };
        Some((format!("set_{word}_quad({index}, {value});"), rest))
    })
}

/// The parts of `<matrix>(&array[index], stride)`, which follows the name of a load, or of
/// `(matrix, &array[index], stride)`, which follows that of a store.
struct Access<'a> {
    matrix: &'a str,
    array: &'a str,
    index: &'a str,
    stride: &'a str,
}

impl<'a> Access<'a> {
    /// Also returns what follows the call.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (matrix, rest) = match text.strip_prefix('<') {
            Some(rest) => rest.split_once(">(")?,
            None => until(text.strip_prefix('(')?, ',')?,
        };
        let (array, rest) = rest.trim_start().strip_prefix('&')?.split_once('[')?;
        let (index, rest) = until(rest, ']')?;
        let (stride, rest) = until(rest.strip_prefix(',')?.trim_start(), ')')?;
        Some((Self { matrix, array, index, stride }, rest))
    }

    /// The index, held to the last place at which a matrix fits in its array of `vec4`. Chrome replaces the stride of
    /// a matrix that does not fit, and NVIDIA's driver loads several times slower with a stride that it does not know.
    /// The clamp lets it prove that Chrome's test always passes.
    fn clamped_index(&self, code: &str) -> String {
        let Self { array, index, stride, .. } = self;
        let clamped = || {
            let (_, declared) = code.split_once(&format!("var<workgroup> {array}: array<vec4<"))?;
            let length = declared.split_once(">, ")?.1.split_once(">;")?.0;
            let side: u32 = code.split_once("coop_mat")?.1.split_once('x')?.0.parse().ok()?;
            Some(format!("min({index}, {length} - {}u * ({stride}) - {}u)", side - 1, side / 4))
        };
        clamped().unwrap_or_else(|| (*index).to_owned())
    }
}

/// Splits `text` at the first `end` that is inside no brackets.
fn until(text: &str, end: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let (at, _) = text.char_indices().find(|&(_, mark)| {
        let is_end = mark == end && depth == 0;
        depth += i32::from("([".contains(mark)) - i32::from(")]".contains(mark));
        is_end
    })?;
    Some((&text[..at], &text[at + 1..]))
}

/// Given a word and the code after it, this may return a replacement, and the code that is left after that.
type Rule<'a> = dyn for<'code> Fn(&'code str, &'code str) -> Option<(String, &'code str)> + 'a;

/// Offers each word of `text` to `rule`, apart from those in comments and the names of fields.
fn rewrite(text: &str, rule: &Rule) -> String {
    let (code, in_word) = (without_comments(text, Language::Wgsl), |mark: char| mark.is_alphanumeric() || mark == '_');
    let (mut result, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(start) = code[at..].find(in_word).map(|offset| at + offset) {
        at = code[start..].find(|mark| !in_word(mark)).map_or(code.len(), |length| start + length);
        if let Some((new, rest)) = rule(&code[start..at], &code[at..]).filter(|_| !code[..start].ends_with('.')) {
            result.extend([&text[copied..start], &new]);
            at = code.len() - rest.len();
            copied = at;
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHADER: &str = "var<workgroup> t: array<vec4<f16>, N / 4u>;
// t[0] = coopLoad<L>(&t[0], 1u);
t[f(t[1].x)] *= t[2] + s.t[3];
coopStoreT(m, &t[g(i, j)], h(p));";

    #[test]
    fn metal_gets_scalar_pointers_and_comments_and_fields_are_left_alone() {
        let text = for_metal(SHADER);
        assert!(text.starts_with("var<workgroup> t: array<f16, 4u * (N / 4u)>;\n"), "{text}");
        let end = "// t[0] = coopLoad<L>(&t[0], 1u);
set_t_quad(f(t_quad(1).x), t_quad(f(t_quad(1).x)) * (t_quad(2) + s.t[3]));
coopStoreT(m, &t[4u * (g(i, j))], 4u * (h(p)));";
        assert!(text.ends_with(end), "{text}");
    }

    #[test]
    fn chrome_gets_the_array_and_the_offset_apart() {
        let expected =
            SHADER.replace("coopStoreT(m, &t[g(i, j)], h(p))", "subgroupMatrixStore<row_major>(&t, g(i, j), m, h(p))");
        assert_eq!(for_chrome(SHADER), expected);
        assert_eq!(for_chrome("alias L = coop_mat8x8<f16, A>;"), "alias L = subgroup_matrix_left<f16, 8, 8>;");
    }

    #[test]
    fn chrome_is_shown_that_a_matrix_lies_inside_its_array() {
        let text = for_chrome(&format!("alias L = coop_mat16x16<f16, A>;\n{SHADER}"));
        assert!(text.ends_with("(&t, min(g(i, j), N / 4u - 15u * (h(p)) - 4u), m, h(p));"), "{text}");
    }
}
