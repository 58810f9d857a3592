//! The demo's steps, in order. A new capability adds one.

pub(super) struct Step {
    pub(super) title: &'static str,
    pub(super) action: Action,
}

pub(super) enum Action {
    Query(&'static str),
    Explain(&'static str),
    /// A query that must be refused; its error is what the step shows.
    Mistake(&'static str),
    /// A refresh, and a query that a rollup then serves.
    Datasets,
    /// Late rows, and a capture of them.
    LateData,
    /// Two stages of SQL, run before and after late rows.
    Pipelines,
    /// Two workloads in turn, and the rollups that are built for them.
    Automatic,
}

pub(super) const STEPS: &[Step] = &[
    Step {
        title: "Ask for metrics by a dimension of another table. Noctua finds the join.",
        action: Action::Query(
            "SELECT @listing.room_type, AGG(bookings), AGG(revenue)
FROM magic.all
ORDER BY revenue DESC",
        ),
    },
    Step {
        title: "One entity can play two roles: guests and hosts are both users.",
        action: Action::Query(
            "SELECT @guest.country, @host.country, AGG(bookings)
FROM magic.all
ORDER BY bookings DESC, 1, 2
LIMIT 5",
        ),
    },
    Step {
        title: "A path can take several hops: from a booking to its listing to its market.",
        action: Action::Query(
            "SELECT @listing.market.name, AGG(guests), ROUND(AGG(nightly_rate), 2) AS nightly_rate
FROM magic.all
ORDER BY 3 DESC",
        ),
    },
    Step {
        title: "A ratio is worked out for each group, here each month, from its parts.",
        action: Action::Query(
            "SELECT metric_time__month, AGG(bookings), ROUND(100 * AGG(cancel_rate), 1) AS cancelled_pct
FROM magic.all
ORDER BY 1",
        ),
    },
    Step {
        title: "FILTER narrows one metric and leaves the others alone.",
        action: Action::Query(
            "SELECT stay_length, AGG(bookings), AGG(bookings) FILTER (WHERE channel <> 'web') AS in_app
FROM magic.all
ORDER BY 1",
        ),
    },
    Step {
        title: "Metrics of two tables meet on a shared dimension. NULL is visitors not signed in.",
        action: Action::Query(
            "SELECT @guest.country, AGG(searches), AGG(bookings), ROUND(AGG(bookings_per_search), 3) AS ratio
FROM magic.all
ORDER BY 1",
        ),
    },
    Step {
        title: "Compare with last month, and count distinct guests over 28 days. WHERE picks the rows.",
        action: Action::Query(
            "SELECT metric_time__month, AGG(bookings),
       SHIFT(AGG(bookings), INTERVAL '1' MONTH) AS month_before,
       ROLLING(AGG(guests), INTERVAL '28' DAY) AS guests_28d
FROM magic.all
WHERE metric_time >= DATE '2025-04-01' AND metric_time < DATE '2025-07-01'
ORDER BY 1",
        ),
    },
    Step {
        title: "`explain` shows the SQL that the engine runs, and what it reads.",
        action: Action::Explain("SELECT @listing.room_type, AGG(cancel_rate) FROM magic.all"),
    },
    Step {
        title: "A mistake is pointed out, with the likely fix.",
        action: Action::Mistake("SELECT channel, AGG(bokings) FROM magic.all"),
    },
    Step {
        title: "Build the model's rollups. Queries use them unasked, and read live what they lack.",
        action: Action::Datasets,
    },
    Step {
        title: "Two reviews arrive, one of them months late. A job is handed just those, uncopied.",
        action: Action::LateData,
    },
    Step {
        title: "Pipelines keep tables current. A play 29 days late is counted, and no old one is read.",
        action: Action::Pipelines,
    },
    Step {
        title: "Nobody has to write a rollup. Noctua builds what queries call for, and follows them.",
        action: Action::Automatic,
    },
];
