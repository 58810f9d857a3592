//! The demo's capture: late rows arrive, and a job is handed only those.

use std::io::{Stdout, Write};
use std::slice;

use noctua_api::v1::reset_checkpoints_request::Action;
use noctua_api::v1::start::Place;
use noctua_api::{GatewayClient, capture_client, required, v1};
use noctua_load::{LoadOptions, Mode};
use noctua_runtime::{Project, Server};
use noctua_sql::TableName;

use crate::commands::{load, query};
use crate::failure::Failure;
use crate::output::Format;
use crate::scaffold;
use crate::target::with_capture;

const CONSUMER: &str = "demo";
const ON_TIME: &str = "\
review_id,written_on,stars
1,2025-06-28,5
2,2025-06-29,4
3,2025-06-30,5
";
const LATE: &str = "\
review_id,written_on,stars
4,2025-02-14,2
5,2025-06-30,4
";

/// Starts its table and its checkpoint afresh, so that every run shows the same.
pub(super) async fn show(
    project: &Project,
    gateway: &mut GatewayClient,
    out: &mut Stdout,
) -> Result<(), Failure> {
    let table = TableName { namespace: "marketplace".into(), name: "reviews".into() };
    let lake = project.open_lake().await?;
    let arrive = async |file: &str, rows, mode| {
        scaffold::create(project.folder(), file, rows)?;
        let (file, options) =
            (project.folder().join(file), LoadOptions { mode, ..Default::default() });
        load::load(&lake, &table, slice::from_ref(&file), &options).await
    };
    let mut client = capture_client(with_capture(Server::new(), project).await?.in_memory());

    arrive("data/reviews.csv", ON_TIME, Mode::Replace).await?;
    let now = v1::Start { place: Some(Place::Edge(v1::Edge::Now.into())) };
    let caught_up = v1::ResetCheckpointsRequest {
        consumer: CONSUMER.into(),
        tables: vec![table.clone().into()],
        action: Some(Action::To(now)),
        takeover: true,
    };
    client.reset_checkpoints(caught_up).await?;
    arrive("data/late_reviews.csv", LATE, Mode::Append).await?;

    writeln!(out, "    noctua load {table} data/late_reviews.csv")?;
    writeln!(out, "    noctua capture run --consumer {CONSUMER} --table {table} -- \\")?;
    writeln!(out, "      sh -c 'noctua query \"SELECT * FROM $NOCTUA_CHANGE_TABLE\"'\n")?;
    let request = v1::CaptureRequest {
        consumer: CONSUMER.into(),
        tables: vec![table.into()],
        ..Default::default()
    };
    let mut captured = client.capture(request).await?.into_inner();
    let change_table = captured.tables.pop().and_then(|change| change.change_table?.table);
    let sql = format!("SELECT * FROM {}", TableName::from(required(change_table, "change_table")?));
    query::answer(gateway, &sql, &[], Format::Table, out).await?;
    client.commit(v1::CommitRequest { id: required(captured.capture, "capture")?.id }).await?;
    Ok(())
}
