//! Taking a question as far as its caller asks: to physical SQL, or to rows.

use noctua_api::{Error, v1};
use noctua_lake::{Pin, Position};
use noctua_rewrite::Physical;
use noctua_selection::Appended;

use crate::answer::{self, Answer, Output};
use crate::attempts::Attempts;
use crate::cache::Key;
use crate::plan::Plan;
use crate::question::Question;
use crate::{Gateway, engine_error};

impl Gateway {
    pub(crate) async fn compiled(&self, question: &Question) -> Result<(Plan, Physical), Error> {
        let mut attempts = Attempts::new(self, question);
        loop {
            let plan = attempts.plan().await?;
            match self.bind(question, &plan, &[]).await {
                Ok(physical) => return Ok((plan, physical)),
                Err(error) => attempts.recover(&plan, error).await?,
            }
        }
    }

    /// The answer's columns, and a part with none of its rows.
    pub(crate) async fn described(
        &self,
        question: &Question,
    ) -> Result<v1::DescribeResponse, Error> {
        let mut attempts = Attempts::new(self, question);
        loop {
            let plan = attempts.plan().await?;
            let described = async {
                let Physical { sql, columns, .. } = self.bind(question, &plan, &[]).await?;
                let schema = self.engine.describe(&sql, &plan.selection.pins).await;
                answer::describe(columns, &*schema.map_err(engine_error)?)
            };
            match described.await {
                Err(error) => attempts.recover(&plan, error).await?,
                described => return described,
            }
        }
    }

    pub(crate) async fn answered(&self, question: &Question) -> Result<Answer, Error> {
        let mut attempts = Attempts::new(self, question);
        loop {
            let plan = attempts.plan().await?;
            question.witness.planned(&plan);
            match self.run(question, &plan).await {
                Ok(output) => return Ok(Answer::new(plan, output)),
                Err(error) => attempts.recover(&plan, error).await?,
            }
        }
    }

    async fn run(&self, question: &Question, plan: &Plan) -> Result<Output, Error> {
        let key = plan.settings.cache.then(|| Key::new(question, plan));
        if let Some(key) = &key
            && let Some(kept) = self.results.get(key).await
        {
            return Ok(kept);
        }

        let appended = self.appended_files(plan).await?;
        let Physical { sql, columns, key_checks, is_volatile, .. } =
            self.bind(question, plan, &appended).await?;
        let pins = &[&*plan.selection.pins, &*appended].concat();
        if let Some(duplicate) = self.duplicate_keys(key_checks, pins).await?.into_iter().next() {
            return Err(duplicate.into());
        }
        let start = async || {
            let batches = self.engine.execute(&sql, pins).await.map_err(engine_error)?;
            question.witness.started(batches.reads());
            Output::new(columns.clone(), batches)
        };
        let output = match key {
            Some(key) if !is_volatile => self.results.fill(key, start()).await?,
            _ => None,
        };
        let mut output = match output {
            Some(output) => output,
            None => start().await?,
        };
        // Once a row has been sent, it is too late to fall down the chain.
        if plan.optional_datasets().next().is_some() {
            output.hold_back(&self.spill_dir).await?;
        }
        Ok(output)
    }

    /// The files that complete the plan's datasets, each set as a table of its own.
    async fn appended_files(&self, plan: &Plan) -> Result<Vec<Pin>, Error> {
        let mut tables = Vec::<Pin>::new();
        for reading in plan.selection.readings.iter().flatten() {
            let name = reading.appended_table();
            if let Some(Appended { events, since, .. }) = &reading.appended
                && let Some(pin) = plan.selection.pins.iter().find(|pin| pin.name == *events)
                && tables.iter().all(|table| table.name != name)
            {
                let since = Position { snapshot_id: *since, ..pin.position() };
                tables.push(Pin { name, ..self.lake.changes(pin, since).await?.appended() });
            }
        }
        Ok(tables)
    }
}
