use std::net::SocketAddr;

use anyhow::Result;

use super::{Context, signals, wrong_call};
use crate::web::{self, Access, Dashboard};

/// Serve the web dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobcell dashboard\n  \
                        JOBCELL_DASHBOARD_PASSWORD=… jobcell dashboard --listen 0.0.0.0:7380 --host jobs.example.com")]
pub struct Args {
    /// Where to listen; anywhere but loopback needs JOBCELL_DASHBOARD_PASSWORD
    #[arg(long, value_name = "ADDR", default_value = Dashboard::DEFAULT_ADDRESS, value_parser = web::parse_address)]
    listen: SocketAddr,
    /// A name that browsers reach it by, besides localhost and addresses; repeatable
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        let access = Access::from_environment(self.listen, self.hosts).map_err(wrong_call)?;
        let dashboard = Dashboard::new(context.registry().await?, context.queues().await?);
        let shutdown = signals::shutdown()?;
        let serving = dashboard.serve(web::bind(self.listen).await?, access);
        shutdown.drain.run_until_cancelled(serving).await.unwrap_or(Ok(()))
    }
}
