//! What every service needs: configuration, the project, telemetry and serving.
