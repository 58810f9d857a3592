//! The demo's precomputed datasets: built, and then used unasked.

use std::io::{Stdout, Write};

use noctua_api::GatewayClient;
use noctua_runtime::Project;

use crate::commands::query;
use crate::commands::refresh::Refresh;
use crate::failure::Failure;
use crate::output::Format;
use crate::target::{Target, embedded_denormalizer};

/// It starts at noon, so a daily rollup cannot answer for its first day.
const QUERY: &str = "SELECT @listing.room_type, AGG(bookings), AGG(revenue)
FROM magic.all
WHERE metric_time >= TIMESTAMP '2025-03-15 12:00:00'
ORDER BY revenue DESC";

pub(super) async fn show(
    target: &Target,
    project: &Project,
    gateway: &mut GatewayClient,
    out: &mut Stdout,
) -> Result<(), Failure> {
    writeln!(out, "    noctua refresh\n")?;
    Refresh::default().through(&mut embedded_denormalizer(target, project).await?).await?;
    writeln!(out, "\n    {}\n", QUERY.replace('\n', "\n    "))?;
    query::answer(gateway, QUERY, &[], Format::Table, out).await.map(drop)
}
