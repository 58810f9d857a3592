//! After any history, each target equals a full recompute: also with runs killed, and racing.
//!
//! `NOCTUA_TEST_SEEDS=N` tries N histories of each scenario in place of one.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, thread};

use noctua_pipeline::Step;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::oracle::Scenario;
use crate::world::World;

const STEPS: [Step; 5] = [Step::Plan, Step::Write, Step::Audit, Step::Publish, Step::Retain];

async fn begin(scenario: Scenario, seed: u64) -> (TempDir, World, ChaCha8Rng) {
    let (folder, mut rng) = (TempDir::new().unwrap(), ChaCha8Rng::seed_from_u64(seed));
    let mut world = World::open(folder.path()).await;
    scenario.start(&mut world, &mut rng).await;
    (folder, world, rng)
}

/// Gives the first word of each thing that a run did.
async fn live_through(scenario: Scenario, rounds: usize) -> BTreeSet<String> {
    let pipelines = scenario.pipelines();
    let mut done = BTreeSet::new();
    for seed in 0..env::var("NOCTUA_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        let (_folder, mut world, mut rng) = begin(scenario, seed).await;
        for round in 0..rounds {
            let summaries = world.run(&pipelines).await;
            scenario.check(&world, &format!("seed {seed}, round {round}: {summaries:?}")).await;
            done.extend(summaries.iter().map(|text| text.split([' ', ',']).next().unwrap().into()));
            for _ in 0..rng.random_range(1..3) {
                scenario.disturb(&mut world, &mut rng).await;
                // The first stage may get ahead, so that the next sees several of its commits.
                if rng.random_ratio(1, 4) {
                    world.try_run(&pipelines.all()[0], None).await.unwrap();
                }
            }
        }
    }
    done
}

#[tokio::test(flavor = "multi_thread")]
async fn playback_and_the_stages_after_it_equal_a_full_recompute() {
    let done = live_through(Scenario::EveryPattern, 10).await;
    for way in ["built", "appended", "merged", "added", "recomputed", "rebuilt"] {
        assert!(done.contains(way), "{way} is not among {done:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_range_join_equals_a_full_recompute() {
    assert!(live_through(Scenario::Ads, 20).await.contains("recomputed"));
}

/// Names the folder, scenario, pipeline and step at which a copy of this test waits to be killed.
const VICTIM: &str = "NOCTUA_TEST_VICTIM";
const WAITING: &str = "waiting to be killed";

#[tokio::test(flavor = "multi_thread")]
async fn a_process_killed_at_any_step_loses_and_repeats_nothing() {
    if let Ok(orders) = env::var(VICTIM) {
        return run_until_killed(&orders).await;
    }
    for scenario in [Scenario::Playback, Scenario::Ads] {
        let (folder, mut world, mut rng) = begin(scenario, 1).await;
        let pipelines = scenario.pipelines();
        // Late steps come first, so that the first build is among the runs that are killed.
        for step in STEPS.into_iter().rev().cycle().skip(1).take(STEPS.len()) {
            for pipeline in pipelines.all() {
                kill(&format!(
                    "{scenario:?} {} {step:?} {}",
                    pipeline.name,
                    folder.path().display()
                ));
                let again = world.try_run(pipeline, None).await.unwrap();
                assert_eq!(again.is_none(), step == Step::Retain, "{} at {step:?}", pipeline.name);
            }
            scenario.check(&world, &format!("killed at {step:?}")).await;
            scenario.deliver(&mut world, &mut rng).await;
        }
    }
}

fn kill(orders: &str) {
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["a_process_killed_at_any_step", "--nocapture"])
        .env(VICTIM, orders)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let waiting = lines.any(|line| line.unwrap().contains(WAITING));
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert!(waiting, "the run never got to {orders}");
}

async fn run_until_killed(orders: &str) {
    let [scenario, name, fatal, folder] = orders.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        panic!("bad orders: {orders}");
    };
    let scenario =
        Scenario::ALL.into_iter().find(|known| format!("{known:?}") == scenario).unwrap();
    let (world, pipelines) = (World::open(Path::new(folder)).await, scenario.pipelines());
    let wait = |step: Step| {
        while format!("{step:?}") == fatal {
            println!("{WAITING}");
            thread::park();
        }
    };
    world.runner.run(&pipelines.named(name).unwrap().recipe(None), &wait).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runner_that_is_overtaken_at_any_step_lands_nothing_twice() {
    for scenario in [Scenario::Playback, Scenario::Ads] {
        let (folder, mut world, mut rng) = begin(scenario, 2).await;
        let (rival, pipelines) = (World::open(folder.path()).await, scenario.pipelines());
        for step in STEPS.into_iter().cycle().skip(1).take(STEPS.len()) {
            for pipeline in pipelines.all() {
                let overtaken = AtomicBool::new(false);
                let overtake = |now| {
                    if now == step && !overtaken.swap(true, Ordering::Relaxed) {
                        let run = rival.try_run(pipeline, None);
                        block_in_place(|| Handle::current().block_on(run)).unwrap();
                    }
                };
                let published = world.runner.run(&pipeline.recipe(None), &overtake).await.unwrap();
                assert!(overtaken.into_inner());
                assert_eq!(published.is_some(), step == Step::Retain, "{step:?}");
            }
            scenario.check(&world, &format!("overtaken at {step:?}")).await;
            scenario.deliver(&mut world, &mut rng).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_runners_race_while_data_arrives() {
    for scenario in [Scenario::Playback, Scenario::Ads] {
        let (folder, mut world, mut rng) = begin(scenario, 3).await;
        for round in 0..3 {
            let runners = [(), ()].map(|()| {
                let folder = folder.path().to_owned();
                tokio::spawn(
                    async move { World::open(&folder).await.run(&scenario.pipelines()).await },
                )
            });
            scenario.deliver(&mut world, &mut rng).await;
            futures::future::try_join_all(runners).await.unwrap();
            world.run(&scenario.pipelines()).await;
            scenario.check(&world, &format!("round {round}")).await;
            scenario.deliver(&mut world, &mut rng).await;
        }
    }
}
