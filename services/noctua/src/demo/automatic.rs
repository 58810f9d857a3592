//! The demo's automatic datasets: built for what is asked, and replaced when that changes.
//!
//! Timings need more rows than the other steps do, and the choice needs a history that holds only
//! these queries. So this has a project of its own, which it removes again.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use noctua_api::GatewayClient;
use noctua_api::v1::Setting;
use noctua_load::LoadOptions;

use super::data;
use crate::commands::denormalize::Denormalize;
use crate::commands::{load, query};
use crate::failure::Failure;
use crate::output::Format;
use crate::scaffold::{self, example};
use crate::target::Target;
use crate::terminal::note;

const FILES: [(&str, &str); 3] = [
    example!("traffic", "noctua.yaml"),
    example!("traffic", "model/views.yaml"),
    example!("marketplace", "model/dimensions.yaml"),
];

/// Queries that are asked so many times each, and a like one that is not.
struct Workload {
    story: &'static str,
    asked: [&'static str; 2],
    times: u32,
    unseen: &'static str,
}

const WORKLOADS: [Workload; 2] = [
    Workload {
        story: "A dashboard of rooms is opened twice.",
        asked: [
            "SELECT metric_time__day, @listing.room_type, AGG(views) FROM magic.all",
            "SELECT metric_time__week, channel, AGG(seconds) FROM magic.all",
        ],
        times: 2,
        unseen: "SELECT channel, AGG(seconds) FROM magic.all WHERE @listing.room_type = 'entire home' ORDER BY 1",
    },
    Workload {
        story: "Attention turns to guests. The budget holds only one rollup.",
        asked: [
            "SELECT metric_time__day, @guest.country, AGG(views) FROM magic.all",
            "SELECT metric_time__week, @guest.country, channel, AGG(views) FROM magic.all",
        ],
        times: 4,
        unseen: "SELECT channel, AGG(views) FROM magic.all WHERE @guest.country = 'JP' ORDER BY 1",
    },
];

pub(super) async fn show(demo: &Path) -> Result<(), Failure> {
    let folder = demo.join(format!(".noctua/traffic-{}", std::process::id()));
    let target = Target::local(&folder);
    let shown = async {
        prepare(&target).await?;
        for workload in &WORKLOADS {
            workload.show(&target).await?;
        }
        Ok(())
    };
    let shown = shown.await;
    target.close().await;
    fs::remove_dir_all(&folder).unwrap_or_default();
    shown
}

async fn prepare(target: &Target) -> Result<(), Failure> {
    let folder = target.folder();
    for (path, text) in FILES {
        scaffold::create(folder, path, text)?;
    }
    let lake = target.existing_project()?.open_lake().await?;
    for table in data::traffic() {
        let (name, file) = (format!("marketplace.{}", table.name), format!("{}.csv", table.name));
        scaffold::create(folder, &file, &table.csv)?;
        let partition_by = table.partition_by.map(str::parse).transpose().map_err(Failure::new)?;
        let options = LoadOptions {
            partition_by: partition_by.unwrap_or_default(),
            ..LoadOptions::default()
        };
        let name = name.parse().map_err(Failure::new)?;
        let loaded = load::load(&lake, &name, &[folder.join(file)], &options).await?;
        if table.partition_by.is_some() {
            note!("{loaded}");
        }
    }
    Ok(())
}

impl Workload {
    async fn show(&self, target: &Target) -> Result<(), Failure> {
        let mut out = io::stdout();
        writeln!(out, "{}\n", self.story)?;
        let mut gateway = target.gateway().await?;
        for sql in self.asked {
            writeln!(out, "    {sql}")?;
            for _ in 0..self.times {
                query::answer(&mut gateway, sql, &[], Format::Csv, io::sink()).await?;
            }
        }
        writeln!(out, "\nA server then does this unasked, every ten minutes:\n")?;
        writeln!(out, "    noctua denormalize --apply\n")?;
        Denormalize::applying().run(target).await?;

        writeln!(out, "\nNobody has asked this yet:\n\n    {}\n", self.unseen)?;
        let before = timed(&mut gateway, self.unseen, "live").await?;
        // A running gateway would take up to a second to hear of the rollup.
        let mut gateway = target.gateway().await?;
        query::answer(&mut gateway, self.unseen, &[], Format::Table, &mut out).await?;
        let after = timed(&mut gateway, self.unseen, "rollup").await?;
        Ok(writeln!(out, "It took {before} ms before, and takes {after} ms now.\n")?)
    }
}

/// The milliseconds that a query takes from this source.
async fn timed(gateway: &mut GatewayClient, sql: &str, source: &str) -> Result<u128, Failure> {
    let settings = [Setting { name: "source".to_owned(), value: source.to_owned() }];
    let start = Instant::now();
    query::answer(gateway, sql, &settings, Format::Csv, io::sink()).await?;
    Ok(start.elapsed().as_millis())
}
