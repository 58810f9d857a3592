//! A recipe that is not declared in YAML, as a program that builds its own SQL would write one.

use async_trait::async_trait;
use noctua_lake::{PartitionBy, Pin};
use noctua_pipeline::{Error, Plan, Recipe, Spans, Survey, Workspace};
use noctua_sql::TableName;
use tempfile::TempDir;

use crate::world::{Table, World};

const NUMBERS: Table = Table { name: "a.numbers", columns: &["n"], partition_by: None };

/// Copies the numbers below 30, ten at a time, and remembers how far it got.
struct InBatches(TableName);

#[async_trait]
impl Recipe for InBatches {
    fn target(&self) -> &TableName {
        &self.0
    }

    fn partition_by(&self) -> PartitionBy {
        PartitionBy::default()
    }

    fn fingerprint(&self) -> String {
        "1".to_owned()
    }

    fn sources(&self) -> Vec<TableName> {
        vec![NUMBERS.name.parse().unwrap()]
    }

    fn columns(&self, _: &Pin) -> Vec<String> {
        vec!["n".to_owned()]
    }

    async fn plan(
        &self,
        survey: &Survey,
        workspace: &mut Workspace,
    ) -> Result<Option<Plan>, Error> {
        let query = |sql| noctua_sql::parse(sql).unwrap().query;
        let done: i64 = survey.properties.get("done").map_or(0, |done| done.parse().unwrap());
        let mut plan = match &survey.target {
            _ if done == 30 => return Ok(None),
            None => Plan {
                rows: vec![query("SELECT n FROM a.numbers WHERE n < 10").into()],
                ..Plan::default()
            },
            Some(target) => {
                let batch = Spans::new(std::iter::once(done..done + 10), false);
                workspace.overwrite(target, "n", &batch, query("SELECT n FROM a.numbers")).await?
            }
        };
        plan.properties.insert("done".to_owned(), (done + 10).to_string());
        Ok(Some(plan))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_resumes_from_the_properties_that_it_published() {
    let folder = TempDir::new().unwrap();
    let mut world = World::open(folder.path()).await;
    let numbers = |all: &[i64]| all.iter().map(|&n| vec![Some(n)]).collect::<Vec<_>>();
    world.append(NUMBERS, numbers(&[1, 10, 19, 25, 30])).await;

    let (recipe, mut batches) = (InBatches("a.copy".parse().unwrap()), Vec::new());
    while let Some(published) = world.runner.run(&recipe, &|_| ()).await.unwrap() {
        batches.push((published.added_rows, published.removed_rows));
    }
    assert_eq!(batches, [(1, 0), (2, 0), (1, 0)]);
    assert_eq!(world.rows("a.copy").await, numbers(&[1, 10, 19, 25]));
}
