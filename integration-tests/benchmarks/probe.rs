//! What the benchmarks need of Rust.
//!
//! - `probe answer N` prints the published answer to a TPC-H query at scale 1.
//! - `probe compile PROJECT URL` times the model's loading, and then the compiling of queries, here
//!   and by a gateway. It reads `{"shape": ["SQL", ...]}` from stdin, and writes JSON.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::{Instant, SystemTime};
use std::{env, fs, io};

use noctua_api::v1::gateway_service_client::GatewayServiceClient;
use noctua_api::{try_all, v1};
use noctua_rewrite::Request;
use noctua_runtime::Project;
use noctua_sql::{Dialect, Schemas, TableSchema};
use serde_json::json;
use tonic::transport::Endpoint;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EMPTY_CALLS: usize = 2000;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let output = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["answer", number] => {
            tpchgen::q_and_a::answers_sf1::answer(number.parse()?).ok_or("no such query")?.into()
        }
        ["compile", project, url] => noctua_runtime::block_on(|| compile(project, url))??,
        _ => "`integration-tests/bench` runs this".into(),
    };
    println!("{output}");
    Ok(())
}

async fn compile(project: &str, url: &str) -> Result<String> {
    let clock = Instant::now();
    let reading = noctua_model::read(&Project::open(Path::new(project))?.model_files()?);
    let (load_seconds, peak_mb) = (clock.elapsed().as_secs_f64(), peak_mb()?);
    assert_eq!(reading.faults, []);

    let shapes: BTreeMap<String, Vec<String>> = serde_json::from_reader(io::stdin())?;
    let channel = Endpoint::new(url.to_owned())?.connect().await?;
    let (mut health, mut empty_calls) = (HealthClient::new(channel.clone()), Vec::new());
    for _ in 0..EMPTY_CALLS {
        let clock = Instant::now();
        health.check(HealthCheckRequest::default()).await?;
        empty_calls.push(clock.elapsed().as_secs_f64());
    }
    let mut gateway = GatewayServiceClient::new(channel);
    let mut results = BTreeMap::new();
    for (shape, queries) in shapes {
        let explain = v1::ExplainRequest { sql: queries[0].clone(), ..Default::default() };
        let mut schemas = Schemas::new();
        for pin in gateway.explain(explain).await?.into_inner().pins {
            let name = pin.table.ok_or("a pin has no table")?.into();
            schemas.insert(name, TableSchema { columns: try_all(pin.columns)? });
        }
        let bind = |query, dialect| {
            let request = Request::new(query, &schemas, SystemTime::now().into());
            noctua_rewrite::bind(&reading.model, &request, dialect)
        };
        let (mut here, mut served) = (Vec::new(), Vec::new());
        for query in &queries {
            let clock = Instant::now();
            bind(query, Dialect::DataFusion)?;
            here.push(clock.elapsed().as_secs_f64());
        }
        let sql = bind(queries.last().ok_or("no query")?, Dialect::DuckDb)?.sql;
        for query in queries {
            let clock = Instant::now();
            gateway.compile(v1::CompileRequest { sql: query, ..Default::default() }).await?;
            served.push(clock.elapsed().as_secs_f64());
        }
        results.insert(shape, json!({"seconds": here, "served": served, "sql": sql}));
    }
    let results = json!({
        "load_seconds": load_seconds, "peak_mb": peak_mb, "shapes": results, "empty_calls": empty_calls,
    });
    Ok(results.to_string())
}

fn peak_mb() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024e-6)
}
