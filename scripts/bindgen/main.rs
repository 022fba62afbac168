//! `wasm-bindgen --target web`, without the test runner that is most of that program's build time.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [module, folder] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: bindgen MODULE.wasm FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).web(true)?.typescript(false).omit_default_module_path(false);
    Ok(bindgen.remove_name_section(true).remove_producers_section(true).generate(folder)?)
}
