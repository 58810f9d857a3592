//! The prompt of `noctua query`: statements, a session's settings, and history.

mod editing;
mod statements;

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use noctua_api::GatewayClient;
use noctua_api::v1::{CompileRequest, GetCatalogueRequest, QueryRequest, Setting};
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use self::editing::Editing;
use self::statements::Statement;
use crate::commands::query;
use crate::failure::Failure;
use crate::output::Format;
use crate::terminal::{count, note};

const GREETING: &str =
    "End a statement with `;`. Tab completes names, Ctrl-C cancels, Ctrl-D leaves.
`SET name = value;` holds until `RESET name;`.";

/// Every query takes the settings and parameters of `defaults`.
pub(crate) async fn run(
    mut gateway: GatewayClient,
    defaults: QueryRequest,
    format: Format,
) -> Result<(), Failure> {
    let broken = |error| Failure::new(format!("cannot read from the terminal: {error}"));
    let catalogue = gateway.get_catalogue(GetCatalogueRequest::default()).await?.into_inner();
    // The prompt is drawn on the terminal itself, so that stdout can be redirected.
    let config =
        Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
    let mut editor = Editor::<Editing, FileHistory>::with_config(config.build()).map_err(broken)?;
    editor.set_helper(Some(Editing::new(catalogue)));
    let history = history_file();
    // History is a convenience: a first run has none, and a read-only home can keep none.
    let _ = history.as_ref().map(|path| editor.load_history(path));

    note!("{GREETING}");
    let mut session = Session { gateway, defaults, format };
    loop {
        let input = match editor.readline("noctua> ") {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(broken(error)),
        };
        if statements::is_quit(&input) {
            return Ok(());
        }
        editor.add_history_entry(input.trim()).map_err(broken)?;
        let _ = history.as_ref().map(|path| editor.append_history(path));
        let outcome = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Err(Failure::new("cancelled")),
            outcome = session.execute(&input) => outcome,
        };
        match outcome {
            Ok(()) => {}
            Err(Failure::OutputClosed) => return Ok(()),
            Err(failure) => drop(failure.report()),
        }
    }
}

fn history_file() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("noctua");
    fs::create_dir_all(&folder).ok()?;
    Some(folder.join("prompt-history"))
}

struct Session {
    gateway: GatewayClient,
    defaults: QueryRequest,
    format: Format,
}

impl Session {
    /// Stops at the first failure, since the next statement may rely on a `SET`.
    async fn execute(&mut self, input: &str) -> Result<(), Failure> {
        for text in statements::split(input).statements {
            match Statement::parse(text).map_err(Failure::new)? {
                Statement::Set(setting) => self.set(setting).await?,
                Statement::Reset(name) => self.reset(&name)?,
                Statement::Query(sql) => self.query(sql).await?,
            }
        }
        Ok(())
    }

    async fn set(&mut self, setting: Setting) -> Result<(), Failure> {
        // A bad setting is refused now, or it would fail every later query.
        let settings = vec![setting.clone()];
        let probe = CompileRequest { sql: "SELECT 1".to_owned(), settings, ..Default::default() };
        self.gateway.compile(probe).await?;
        self.defaults.settings.retain(|held| held.name != setting.name);
        self.defaults.settings.push(setting);
        Ok(())
    }

    fn reset(&mut self, name: &str) -> Result<(), Failure> {
        if !self.defaults.settings.iter().any(|held| held.name == name) {
            return Err(Failure::new(format!("`{name}` is not set in this session")));
        }
        self.defaults.settings.retain(|held| held.name != name);
        Ok(())
    }

    async fn query(&mut self, sql: &str) -> Result<(), Failure> {
        let start = Instant::now();
        let request = QueryRequest { sql: sql.to_owned(), ..self.defaults.clone() };
        let rows = query::print(&mut self.gateway, request, self.format).await?;
        note!("{} in {:.2} s", count(rows, "row"), start.elapsed().as_secs_f64());
        Ok(())
    }
}
