//! Leases, which keep replicas from doing the same work twice.
//!
//! A holder that is paused may outlive its lease without knowing, so nothing's correctness may rest on one.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::{Result, State};

impl State {
    /// Takes or renews a lease, and says whether `holder` now has it until `expires_at`.
    pub async fn take_lease(
        &self,
        name: &str,
        holder: Uuid,
        now: DateTime<Utc>,
        expires_at: DateTime<Utc>,
    ) -> Result<bool> {
        let taken = sqlx::query(
            "INSERT INTO noctua_leases (name, holder, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET holder = $2, expires_at = $3
             WHERE noctua_leases.holder = $2 OR noctua_leases.expires_at <= $4",
        )
        .bind(name)
        .bind(holder.to_string())
        .bind(expires_at.timestamp_millis())
        .bind(now.timestamp_millis())
        .execute(&self.pool)
        .await?;
        Ok(taken.rows_affected() == 1)
    }

    /// Gives a lease up, unless another has taken it meanwhile.
    pub async fn release_lease(&self, name: &str, holder: Uuid) -> Result<()> {
        sqlx::query("DELETE FROM noctua_leases WHERE name = $1 AND holder = $2")
            .bind(name)
            .bind(holder.to_string())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
