//! Every method that a server may have, and the role that it takes.

use super::{Caller, Role};

/// A gRPC method.
#[derive(Clone, Copy)]
pub(crate) struct Method {
    pub(crate) service: &'static str,
    pub(crate) name: &'static str,
    needs: Need,
}

#[derive(Clone, Copy)]
enum Need {
    /// Any credential.
    Known,
    Query,
    /// Some table's. The service checks which.
    Capture,
    History,
    /// The auto-denormalizer reads the workload too.
    Workload,
    Admin,
    Service,
}

const METHODS: [(&str, &[&str], Need); 12] = [
    (
        "noctua.v1.GatewayService",
        &["Query", "Compile", "Explain", "Describe", "GetCatalogue"],
        Need::Query,
    ),
    // It shows every definition, and keys from the data.
    ("noctua.v1.GatewayService", &["Validate"], Need::Admin),
    ("noctua.v1.RewriterService", &["Analyze", "Bind"], Need::Service),
    ("noctua.v1.SourceSelectorService", &["Select", "FindWatermark"], Need::Service),
    (
        "noctua.v1.IncrementalCaptureService",
        &["Capture", "Renew", "Commit", "Abort", "ListCheckpoints", "ResetCheckpoints", "Watch"],
        Need::Capture,
    ),
    ("noctua.v1.QueryHistoryService", &["Record"], Need::Service),
    ("noctua.v1.QueryHistoryService", &["Subscribe", "Search", "GetHistoryStatus"], Need::History),
    ("noctua.v1.QueryHistoryService", &["Workload"], Need::Workload),
    (
        "noctua.v1.AutoDenormalizerService",
        &["Refresh", "ListDatasets", "Propose", "Apply"],
        Need::Admin,
    ),
    (
        "arrow.flight.protocol.FlightService",
        &[
            "Handshake",
            "ListFlights",
            "GetFlightInfo",
            "PollFlightInfo",
            "GetSchema",
            "DoGet",
            "DoPut",
            "DoExchange",
            "DoAction",
            "ListActions",
        ],
        Need::Query,
    ),
    ("grpc.reflection.v1.ServerReflection", &["ServerReflectionInfo"], Need::Known),
    ("grpc.reflection.v1alpha.ServerReflection", &["ServerReflectionInfo"], Need::Known),
];

impl Method {
    /// The method at a request's path. One that is not listed is for administrators alone.
    pub(crate) fn at(path: &str) -> Self {
        let (of, called) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let listed = METHODS.iter().find_map(|&(service, names, needs)| {
            let name = names.iter().find(|name| service == of && **name == called)?;
            Some(Self { service, name, needs })
        });
        listed.unwrap_or(Self { service: "unknown", name: "unknown", needs: Need::Admin })
    }

    pub(crate) fn admit(self, caller: &Caller) -> Result<(), noctua_api::Error> {
        let (role, suffices): (_, fn(&Role) -> bool) = match self.needs {
            Need::Known => return Ok(()),
            Need::Query => ("`query`", |it| matches!(it, Role::Query | Role::Admin)),
            Need::Capture => ("`capture:TABLE`", |it| matches!(it, Role::Capture(_) | Role::Admin)),
            Need::History => ("`history`", |it| matches!(it, Role::History | Role::Admin)),
            Need::Workload => {
                ("`history`", |it| matches!(it, Role::History | Role::Admin | Role::Service))
            }
            Need::Admin => ("`admin`", |it| *it == Role::Admin),
            Need::Service => ("`service`", |it| *it == Role::Service),
        };
        let deed = || format!("call {}", self.name);
        if caller.has(suffices) { Ok(()) } else { Err(caller.lacks(role, &deed())) }
    }
}
