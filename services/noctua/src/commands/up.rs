//! `noctua up`: every service on one address.

use std::net::SocketAddr;

use clap::Args;
use noctua_auto_denormalizer::Denormalizer;
use noctua_gateway::Protocols;
use noctua_runtime::{Exposure, Gate};

use crate::failure::Failure;
use crate::target::{EmbeddedHistory, Target, embed, with_capture};

#[derive(Args)]
pub(crate) struct Up {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = noctua_gateway::DEFAULT_ADDRESS)]
    listen: SocketAddr,
    #[command(flatten)]
    protocols: Protocols,
    #[command(flatten)]
    exposure: Exposure,
}

impl Up {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        target.require_local("up")?;
        let project = target.existing_project()?;
        let embedded = embed(target, &project).await?;
        let gate = Gate::open(&project, &self.exposure)?;
        // A running server outlives a bad edit to its model, but none starts without a good one.
        embedded.models.current()?;
        let EmbeddedHistory { ingester, channel, .. } = target.embedded_history(&project);
        ingester.keep_up().await?;
        let denormalizer = Denormalizer::open(&project, channel.clone()).await?;
        noctua_auto_denormalizer::keep_up(&project, &denormalizer, &embedded.models);
        let denormalizer = noctua_auto_denormalizer::service(denormalizer, embedded.models);
        let server = embedded.peers.with(ingester.service()).with(denormalizer).behind(&gate);
        let server = self.protocols.add(embedded.gateway, server, &gate).await?;
        Ok(with_capture(server, &project).await?.serve(self.listen).await?)
    }
}
