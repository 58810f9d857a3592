//! Generates the protobuf code with protox, so that building needs no `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const ROOT: &str = "../../proto";
const SERVICES: [&str; 6] = [
    "noctua/v1/auto_denormalizer.proto",
    "noctua/v1/gateway.proto",
    "noctua/v1/incremental_capture.proto",
    "noctua/v1/query_history.proto",
    "noctua/v1/rewriter.proto",
    "noctua/v1/source_selector.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ROOT}");
    let mut compiler = protox::Compiler::new([ROOT])?;
    compiler.include_imports(true).include_source_info(true).open_files(SERVICES)?;

    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".noctua.v1.QueryResponse.arrow")
        .bytes(".noctua.v1.DescribeResponse.arrow")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
