//! The flags of dbt's `mf query`, which `query` and `explain` take in place of SQL.

use clap::Args;
use noctua_api::v1::MetricQuery;

#[derive(Args)]
#[group(conflicts_with = "sql")]
pub(super) struct MetricFlags {
    /// In place of SQL, the metrics to give, as dbt's `mf query` does
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metrics: Vec<String>,
    /// What to group them by, such as metric_time__month,listing__country
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    group_by: Vec<String>,
    /// A condition, such as "{{ Dimension('listing__country') }} = 'us'"; may be repeated
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    filters: Vec<String>,
    /// The first date or time to include
    #[arg(long, value_name = "TIME")]
    start_time: Option<String>,
    /// The last date or time to include
    #[arg(long, value_name = "TIME")]
    end_time: Option<String>,
    /// The metrics and groups to sort by; a `-` before one reverses it
    #[arg(long, value_name = "A,-B", value_delimiter = ',', allow_hyphen_values = true)]
    order: Vec<String>,
    /// The most rows to give
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

impl MetricFlags {
    /// The request, if any of the flags is given.
    pub(super) fn request(self) -> Option<MetricQuery> {
        let Self { metrics, group_by, filters, start_time, end_time, order: order_by, limit } =
            self;
        let request =
            MetricQuery { metrics, group_by, filters, start_time, end_time, order_by, limit };
        (request != MetricQuery::default()).then_some(request)
    }
}
