//! The database metrics, under the names that existing dashboards read.

use std::time::Duration;

use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{Counter, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry};
use sqlx::PgPool;

pub(crate) struct Metrics {
    successes: IntCounter,
    errors: IntCounter,
    executions: Histogram,
    blocked: Counter,
}

impl Metrics {
    pub(crate) fn register(registry: &Registry, pool: PgPool) -> prometheus::Result<Self> {
        let requests =
            IntCounterVec::new(Opts::new("maas_db_request_count", "SQL statements sent."), &["type", "result"])?;
        let executions = Histogram::with_opts(
            HistogramOpts::new("maas_db_sql_executions", "Seconds that SQL statements took.")
                .buckets(vec![0.05, 0.2, 0.5, 1.0]),
        )?;
        let blocked = Counter::with_opts(pool_opts("blocked_seconds", "Seconds spent waiting for a connection."))?;
        let gauges = [
            IntGauge::with_opts(pool_opts("max_open", "The size of the connection pool."))?,
            IntGauge::with_opts(pool_opts("open", "Open pooled connections."))?,
            IntGauge::with_opts(pool_opts("in_use", "Pooled connections in use."))?,
            IntGauge::with_opts(pool_opts("idle", "Idle pooled connections."))?,
        ];
        registry.register(Box::new(requests.clone()))?;
        registry.register(Box::new(executions.clone()))?;
        registry.register(Box::new(blocked.clone()))?;
        registry.register(Box::new(PoolGauges { pool, gauges }))?;
        Ok(Self {
            successes: requests.get_metric_with_label_values(&["master", "success"])?,
            errors: requests.get_metric_with_label_values(&["master", "error"])?,
            executions,
            blocked,
        })
    }

    pub(crate) fn waited(&self, time: Duration) {
        self.blocked.inc_by(time.as_secs_f64());
    }

    pub(crate) fn executed(&self, time: Duration, succeeded: bool) {
        self.executions.observe(time.as_secs_f64());
        self.count(succeeded);
    }

    pub(crate) fn count(&self, succeeded: bool) {
        if succeeded { &self.successes } else { &self.errors }.inc();
    }
}

fn pool_opts(name: &str, help: &str) -> Opts {
    Opts::new(format!("go_sql_stats_connections_{name}"), help).const_label("db_name", "maas")
}

/// Reads the pool at each scrape.
struct PoolGauges {
    pool: PgPool,
    gauges: [IntGauge; 4],
}

impl Collector for PoolGauges {
    fn desc(&self) -> Vec<&Desc> {
        self.gauges.iter().flat_map(Collector::desc).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let open = i64::from(self.pool.size());
        let idle = i64::try_from(self.pool.num_idle()).unwrap_or(open).min(open);
        let values = [self.pool.options().get_max_connections().into(), open, open - idle, idle];
        self.gauges.iter().zip(values).for_each(|(gauge, value)| gauge.set(value));
        self.gauges.iter().flat_map(Collector::collect).collect()
    }
}
