//! Why a command stopped, and the exit status that says so.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use noctua_api::Evidence;
use noctua_model::Fault;

use crate::report::{Excerpt, Report};
use crate::terminal::{count, note};

#[derive(Debug)]
pub(crate) enum Failure {
    /// A bad query, model or file.
    Refused(Vec<Report>),
    /// A call that no service answered, not even with an error.
    Unanswered(Box<Report>),
    /// Arguments that make no sense together.
    Usage(Box<Report>),
    /// The user's own job failed, with this exit status.
    Job(Box<Report>, u8),
    /// Whoever read the output has had enough, as `head` does.
    OutputClosed,
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Report::new(message).into()
    }

    /// For `map_err`, on an attempt to `verb` the file or folder at `path`.
    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::new(format!("cannot {verb} {}: {error}", path.display()))
    }

    /// A failed call. `sql` is the text that the error may point into.
    pub(crate) fn call(status: tonic::Status, sql: &str) -> Self {
        let unanswered = status.details().is_empty();
        let error = noctua_api::Error::from(status);
        if unanswered {
            return Self::Unanswered(Box::new(Report::new(error)));
        }
        Self::refusal(error, sql)
    }

    /// Names the server that did not answer.
    pub(crate) fn blame(self, server: Option<&str>) -> Self {
        let (Self::Unanswered(cause), Some(url)) = (&self, server) else { return self };
        let help = "check the address, and that `noctua up` or the right service is running there";
        Report::new(format!("no answer from {url}: {cause}")).help(Some(help)).into()
    }

    fn refusal(error: noctua_api::Error, sql: &str) -> Self {
        if let Some(Evidence::ModelFaults { faults, total }) = error.evidence.as_deref() {
            return Self::faults(faults, *total);
        }
        let excerpt = error.span.and_then(|span| Excerpt::new("query", sql, span.start..span.end));
        Report::new(error.message).help(error.help).excerpt(excerpt).into()
    }

    fn faults(faults: &[Fault], total: usize) -> Self {
        let summary = Report::new(format!("the model has {}", count(total as u64, "fault")))
            .help((total > faults.len()).then_some("`noctua validate` lists them all"));
        let reports = faults.iter().map(|fault| Report::fault(fault, None));
        Self::Refused(reports.chain([summary]).collect())
    }

    pub(crate) fn render(&self, terminal: bool) -> String {
        let reports = match self {
            Self::Refused(reports) => reports.as_slice(),
            Self::Unanswered(report) | Self::Usage(report) | Self::Job(report, _) => {
                std::slice::from_ref(&**report)
            }
            Self::OutputClosed => &[],
        };
        reports.iter().map(|report| report.render(terminal)).collect::<Vec<_>>().join("\n\n")
    }

    /// Tells the user, and gives the exit status.
    pub(crate) fn report(self) -> ExitCode {
        let status = match self {
            Self::OutputClosed => return ExitCode::SUCCESS,
            Self::Refused(_) | Self::Unanswered(_) => 1,
            Self::Usage(_) => 2,
            Self::Job(_, status) => status,
        };
        note!("{}", self.render(io::stderr().is_terminal()));
        ExitCode::from(status)
    }
}

impl From<Report> for Failure {
    fn from(report: Report) -> Self {
        Self::Refused(vec![report])
    }
}

/// Only writes to stdout use `?` on a bare I/O error; the rest go through [`Failure::file`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::new(format!("cannot write the output: {error}")),
        }
    }
}

impl From<tonic::Status> for Failure {
    fn from(status: tonic::Status) -> Self {
        Self::call(status, "")
    }
}

impl From<noctua_api::Error> for Failure {
    fn from(error: noctua_api::Error) -> Self {
        Self::refusal(error, "")
    }
}

impl From<noctua_runtime::Error> for Failure {
    fn from(error: noctua_runtime::Error) -> Self {
        Self::new(error)
    }
}
