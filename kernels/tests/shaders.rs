//! Checks the WGSL shaders without a GPU: they must be valid without any optional feature, and translate to the
//! languages of Metal and DirectX.
#![cfg(feature = "wgpu")]

use std::error::Error;

use meniscus_kernels::portable::shaders::Module;
use naga::back::{hlsl, msl, pipeline_constants};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

/// With its `override` constants at their defaults. Naga still translates the branches that these turn off.
fn validated(module: Module) -> Result<(naga::Module, ModuleInfo), Box<dyn Error>> {
    let source = module.source();
    let explain = |error: String| -> ! { panic!("{module:?}: {error}") };
    let parsed =
        naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| explain(error.emit_to_string(&source)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty())
        .validate(&parsed)
        .unwrap_or_else(|error| explain(error.emit_to_string(&source)));
    let (fixed, info) = pipeline_constants::process_overrides(&parsed, &info, None, &Default::default())?;
    assert_eq!(fixed.entry_points.len(), source.matches("@compute").count());
    Ok((fixed.into_owned(), info.into_owned()))
}

#[test]
fn every_shader_translates_to_metal() -> Result<(), Box<dyn Error>> {
    for module in Module::ALL {
        let (parsed, info) = validated(module)?;
        let options = msl::Options { lang_version: (2, 1), ..Default::default() };
        let (_, translation) = msl::write_string(&parsed, &info, &options, &Default::default())?;
        let names = translation.entry_point_names.into_iter().collect::<Result<Vec<_>, _>>()?;
        assert_eq!(names.len(), parsed.entry_points.len(), "{module:?}");
    }
    Ok(())
}

#[test]
fn every_shader_translates_to_hlsl() -> Result<(), Box<dyn Error>> {
    for module in Module::ALL {
        let (parsed, info) = validated(module)?;
        let mut text = String::new();
        let translation = hlsl::Writer::new(&mut text, &Default::default(), &Default::default())
            .write(&parsed, &info, None)?;
        let names = translation.entry_point_names.into_iter().collect::<Result<Vec<_>, _>>()?;
        assert_eq!(names.len(), parsed.entry_points.len(), "{module:?}");
    }
    Ok(())
}
