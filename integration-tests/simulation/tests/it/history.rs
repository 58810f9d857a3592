//! What happens to a project's tables and datasets between queries.

use noctua_api::Error;

use crate::draw::DAYS;
use crate::lake::{DeleteBy, Table};
use crate::model::Source;
use crate::value::{Row, Value};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Append,
    LateAppend,
    NullTimes,
    MissingBounds,
    Overwrite,
    RowDeletes,
    DimensionChange,
    Compaction,
    Rollback,
    Expiry,
    ColumnDropAndAdd,
    TableRecreated,
    DatasetDropped,
    Refresh,
    RefreshKilled,
    RefreshersRacing,
}

/// Each step, and how many of every hundred are that one.
pub(crate) const STEPS: [(Step, i64); 16] = [
    (Step::Append, 15),
    (Step::LateAppend, 9),
    (Step::NullTimes, 5),
    (Step::MissingBounds, 4),
    (Step::Overwrite, 7),
    (Step::RowDeletes, 7),
    (Step::DimensionChange, 8),
    (Step::Compaction, 5),
    (Step::Rollback, 3),
    (Step::Expiry, 4),
    (Step::ColumnDropAndAdd, 2),
    (Step::TableRecreated, 1),
    (Step::DatasetDropped, 1),
    (Step::Refresh, 17),
    (Step::RefreshKilled, 6),
    (Step::RefreshersRacing, 6),
];

impl World {
    /// Four of a seed's steps follow from its number, so that any four seeds in a row take every kind.
    pub(crate) fn draw_steps(&mut self, seed: u64) -> Vec<Step> {
        let weighted = STEPS.iter().flat_map(|&(step, weight)| (0..weight).map(move |_| step));
        let mut steps = self.dice.some_of(&weighted.collect::<Vec<_>>(), 6..=6);
        for (step, _) in STEPS.into_iter().skip(seed as usize % 4).step_by(4) {
            steps.insert(self.dice.within(2..=steps.len() as i64) as usize, step);
        }
        steps
    }

    /// Takes a step, and says whether there was anything for it to do. Only a refresh can fail.
    pub(crate) async fn take(&mut self, step: Step) -> Result<bool, Error> {
        let source = self.dice.one_of(&self.model.sources);
        let name = match self.dice.chance(70) {
            true => source.name,
            false => self.dice.one_of(&["users", "regions", "plans"]),
        };
        match step {
            Step::Append | Step::LateAppend | Step::NullTimes => {
                let rows = self.arrivals(step, source);
                self.changing(step, source.name).append(rows).await;
            }
            Step::MissingBounds => {
                let kind = self.dice.one_of(&[Step::Append, Step::LateAppend, Step::NullTimes]);
                let rows = self.arrivals(kind, source);
                self.changing(step, source.name).append_without_bounds(rows).await;
            }
            Step::Overwrite => {
                let rows = self.restated(source);
                self.changing(step, source.name).overwrite(rows).await;
            }
            Step::RowDeletes => {
                let doomed = self.dice.some_of(&self.tables[name].rows, 1..=3);
                if doomed.is_empty() {
                    return Ok(false);
                }
                let by = self.dice.one_of(&[DeleteBy::Equality, DeleteBy::Position]);
                self.changing(step, name).delete(&doomed, by).await;
            }
            Step::DimensionChange => self.change_dimension().await,
            Step::Compaction => return Ok(self.changing(step, name).compact().await),
            Step::Rollback => {
                let commits = self.dice.within(1..=2) as usize;
                return Ok(self.changing(step, name).roll_back(commits).await);
            }
            Step::Expiry => {
                let ruthless = self.dice.chance(60);
                return Ok(self.changing(step, name).expire(ruthless).await);
            }
            Step::ColumnDropAndAdd => {
                let column = self.dice.one_of(match name {
                    "users" => &["tier", "region_id"],
                    "regions" => &["area"],
                    "plans" => &["plan"],
                    _ => &["amount", "channel", "paid", "due_at"],
                });
                self.changing(step, name).drop_and_add(column).await;
            }
            Step::TableRecreated => {
                let rows = self.dice.events(source.time_type, *DAYS.start()..=self.today, 25);
                self.changing(step, source.name).recreate(rows).await;
            }
            Step::DatasetDropped => return Ok(self.drop_dataset().await),
            Step::Refresh => self.refresh(85).await?,
            Step::RefreshKilled => return self.kill_refreshes(source).await,
            Step::RefreshersRacing => self.race_refreshes(source).await?,
        }
        Ok(true)
    }

    /// Refreshes about `percent` of the datasets.
    pub(crate) async fn refresh(&mut self, percent: u32) -> Result<(), Error> {
        for dataset in &self.model.datasets {
            if self.dice.chance(percent) {
                self.log.push(format!("Refresh {}", dataset.name));
                self.refreshers.refresh(&dataset.name).await?;
            }
        }
        Ok(())
    }

    async fn kill_refreshes(&mut self, source: Source) -> Result<bool, Error> {
        let mut any_killed = false;
        for dataset in self.model.datasets.iter().filter(|dataset| dataset.source == source) {
            let (steps, waits) = (self.dice.one_of(&[1, 1, 2]), self.dice.within(0..=40));
            self.log.push(format!("RefreshKilled {}", dataset.name));
            any_killed |= self.refreshers.kill(&dataset.name, steps, waits).await?;
        }
        Ok(any_killed)
    }

    /// Two refreshers race each other, and a writer of late events.
    async fn race_refreshes(&mut self, source: Source) -> Result<(), Error> {
        for dataset in self.model.datasets.iter().filter(|dataset| dataset.source == source) {
            self.log.push(format!("RefreshersRacing {}, and a LateAppend", dataset.name));
            let rows = self.dice.events(source.time_type, *DAYS.start()..=self.today, 2);
            let writer = self.tables.get_mut(source.name).unwrap().append(rows);
            tokio::join!(self.refreshers.race(&dataset.name), writer).0?;
        }
        Ok(())
    }

    async fn drop_dataset(&mut self) -> bool {
        let mut built = self.lake.tables().await.unwrap();
        built.retain(|table| table.namespace != "shop");
        // One throw however many there are, so that a killed refresh does not change what follows.
        let choice = self.dice.within(0..=99) as usize;
        let Some(table) = built.get(choice % built.len().max(1)) else { return false };
        self.log.push(format!("DatasetDropped {table}"));
        self.lake.purge(table).await.unwrap()
    }

    fn arrivals(&mut self, kind: Step, source: Source) -> Vec<Row> {
        let mut days = *DAYS.start()..=self.today;
        if kind == Step::Append {
            let yesterday = self.today;
            self.today = (yesterday + self.dice.within(1..=6)).min(*DAYS.end());
            days = yesterday..=self.today;
        }
        let count = self.dice.within(2..=6);
        let mut rows = self.dice.events(source.time_type, days, count);
        if kind == Step::NullTimes {
            let timeless = self.dice.within(1..=count) as usize;
            rows[..timeless].iter_mut().for_each(|row| _ = row.insert("happened_at", Value::Null));
        }
        rows
    }

    /// The partitions of a few events, with those events gone, and a new event.
    fn restated(&mut self, source: Source) -> Vec<Row> {
        let Table { rows, layout, .. } = &self.tables[source.name];
        let gone = self.dice.some_of(rows, 1..=2);
        let new = self.dice.events(source.time_type, *DAYS.start()..=self.today, 1);
        let partitions: Vec<_> = gone.iter().chain(&new).map(|row| layout.partition(row)).collect();
        let stays = |row: &&Row| partitions.contains(&layout.partition(row)) && !gone.contains(row);
        rows.iter().filter(stays).cloned().chain(new).collect()
    }

    async fn change_dimension(&mut self) {
        let step = Step::DimensionChange;
        let id = self.dice.within(1..=6);
        let but = |table: &Table, key| -> Vec<Row> {
            table.rows.iter().filter(|row| row[key] != Value::Integer(id)).cloned().collect()
        };
        let (name, rows) = match self.dice.within(0..=9) {
            0 | 1 => {
                let user = self.dice.new_user(&self.tables["users"].rows);
                return self.changing(step, "users").append(Vec::from_iter(user)).await;
            }
            2..=5 => {
                ("users", [but(&self.tables["users"], "id"), vec![self.dice.user(id)]].concat())
            }
            6 => ("regions", self.dice.regions()),
            7 | 8 => {
                let plans = self.dice.plans_of(id, self.model.plan_times);
                ("plans", [but(&self.tables["plans"], "user_id"), plans].concat())
            }
            _ => ("days", self.dice.days()),
        };
        self.changing(step, name).replace(rows).await;
    }

    fn changing(&mut self, step: Step, table: &str) -> &mut Table {
        self.log.push(format!("{step:?} {table}"));
        self.tables.get_mut(table).unwrap()
    }
}
