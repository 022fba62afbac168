// Unpacks two f16 from a word that the compiler cannot know.

@group(0) @binding(0) var<storage, read_write> results: array<f32>;
@group(0) @binding({{ args }}) var<uniform> word: u32;

@compute @workgroup_size({{ threads }})
fn main() {
    let halves = unpack2x16float(word);
    results[0] = halves.x;
    results[1] = halves.y;
}
