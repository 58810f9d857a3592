//! Plans, as messages.

use noctua_api::v1::{self, DatasetAction};

use super::responses::detail;
use crate::automatic::{Action, Decision, Plan};

/// How many of the shapes that a dataset serves are told.
const SHAPES: usize = 20;

pub(super) fn plan(Plan { budget, scans, decisions, .. }: Plan) -> v1::Plan {
    v1::Plan { budget, scans, proposals: decisions.into_iter().map(proposal).collect() }
}

fn proposal(Decision { dataset, action, serves, served, failure }: Decision) -> v1::Proposal {
    let (action, reason) = match action {
        Action::Build => (DatasetAction::Build, None),
        Action::Keep => (DatasetAction::Keep, None),
        Action::Spare => {
            let reason = "it is no longer chosen, and stays while it is used and there is room";
            (DatasetAction::Keep, Some(reason.to_owned()))
        }
        Action::Retire(cause) => (DatasetAction::Retire, Some(cause.to_string())),
    };
    let forecast = dataset.forecast;
    let saving =
        |now: f64, former: f64| (former > 0.0).then(|| 1.0 - now / (served.scans as f64 * former));
    let actual = (served.scans > 0).then(|| v1::ActualSaving {
        scans: served.scans,
        time: saving(served.seconds, forecast.former_seconds),
        bytes: saving(served.bytes, forecast.former_bytes),
    });
    let shape = |(shape, scans): (noctua_selection::Shape, _)| v1::ServedShape {
        shape: Some(shape.into()),
        scans,
    };
    v1::Proposal {
        name: dataset.name,
        action: action.into(),
        reason,
        contents: Some(dataset.contents.into()),
        rows: dataset.size.rows,
        bytes: dataset.size.bytes,
        scans: serves.iter().map(|(_, scans)| scans).sum(),
        shape_count: serves.len() as u64,
        shapes: serves.into_iter().take(SHAPES).map(shape).collect(),
        expected_saving: forecast.saving,
        actual_saving: actual,
        failure: failure.map(detail),
    }
}
