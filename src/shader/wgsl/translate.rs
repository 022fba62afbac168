//! A WGSL shader in the languages that wgpu hands to drivers.

use naga::back::{hlsl, msl};

use super::{Module, matrices, spirv};
use crate::{Error, Result, shader::Program};

/// A language in which a shader can be printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum ShaderLanguage {
    /// As it was written
    Wgsl,
    /// Vulkan's binary format
    #[cfg_attr(feature = "cli", value(alias = "spir-v", alias = "spv"))]
    Spirv,
    /// Metal's language
    Msl,
    /// DirectX's language
    Hlsl,
    /// The machine code, where the driver gives it, as RADV does
    Isa,
}

pub fn translate(program: &Program, language: ShaderLanguage, settings: spirv::Settings) -> Result<Vec<u8>> {
    let text =
        if language == ShaderLanguage::Msl { matrices::for_metal(&program.source) } else { program.source.clone() };
    let module = Module::parse(&program.label, &text, &text)?;
    let (ir, info) = (&module.ir, module.validate()?);
    let refuse = |error: &dyn std::error::Error| {
        Error::Input(format!("{} cannot be put in that language: {error}", program.label))
    };
    Ok(match language {
        ShaderLanguage::Wgsl => program.source.clone().into(),
        ShaderLanguage::Spirv => bytemuck::cast_slice(&spirv::write(program, settings)?).to_vec(),
        ShaderLanguage::Isa => {
            return Err(Error::Input("only a driver has machine code; ask `Device::machine_code`".to_owned()));
        }
        ShaderLanguage::Msl => {
            let options = msl::Options { lang_version: (3, 0), ..Default::default() };
            msl::write_string(ir, &info, &options, &Default::default()).map_err(|error| refuse(&error))?.0.into()
        }
        ShaderLanguage::Hlsl => {
            let (mut text, options) =
                (String::new(), hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() });
            hlsl::Writer::new(&mut text, &options, &Default::default())
                .write(ir, &info, None)
                .map_err(|error| refuse(&error))?;
            text.into()
        }
    })
}
