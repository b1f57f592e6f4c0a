//! Job runs. They run nothing, and last until they are cancelled or a test finishes them.

use serde_json::json;

use super::cluster::JobRun;
use super::wire::{Query, Refusal, Reply};
use super::{EmrContainers, input};

const ID_LENGTH: usize = 19;

impl EmrContainers {
    /// Starts a job run, which blocks deletion, and gives its id. `None` unless the cluster is running.
    pub fn start_job_run(&mut self, id: &str) -> Option<String> {
        let client_token = self.new_id(ID_LENGTH);
        let started = self.start_job(id, input::StartJob { name: None, client_token }).ok()?;
        started["id"].as_str().map(str::to_owned)
    }

    /// Completes all of a cluster's job runs.
    pub fn finish_job_runs(&mut self, id: &str) {
        let jobs = self.clusters.get_mut(id).into_iter().flat_map(|cluster| &mut cluster.jobs);
        for job in jobs.filter(|job| job.is_active()) {
            job.state = "COMPLETED";
        }
    }

    pub(super) fn start_job(&mut self, id: &str, input: input::StartJob) -> Reply {
        input::check_token(&input.client_token)?;
        let (job_id, created_at) = (self.new_id(ID_LENGTH), self.now);
        let cluster = self.running(id)?;
        if let Some(earlier) = cluster.jobs.iter().find(|job| job.token == input.client_token) {
            return Ok(cluster.describe_job(earlier));
        }
        let queue_limit = cluster.current.scheduler.max_in_queue_job_runs;
        if queue_limit.is_some_and(|limit| cluster.count_jobs("PENDING") >= limit) {
            return Err(Refusal::invalid(format!("The job queue of virtual cluster {id} is full.")));
        }
        let job =
            JobRun { id: job_id, name: input.name, token: input.client_token, state: "PENDING", created_at };
        let reply = cluster.describe_job(&job);
        cluster.jobs.push(job);
        cluster.schedule_jobs();
        Ok(reply)
    }

    pub(super) fn cancel_job(&mut self, id: &str, job_id: &str) -> Reply {
        let refusal = || Refusal::invalid(format!("Job run {job_id} is not in a cancellable state."));
        let cluster = self.clusters.get_mut(id).ok_or_else(refusal)?;
        let job =
            cluster.jobs.iter_mut().find(|job| job.id == job_id && job.is_active()).ok_or_else(refusal)?;
        job.state = "CANCELLED";
        cluster.schedule_jobs();
        Ok(json!({"id": job_id, "virtualClusterId": id}))
    }

    pub(super) fn describe_job(&self, id: &str, job_id: &str) -> Reply {
        let (cluster, _) = self.read(id)?;
        let job = cluster.jobs.iter().find(|job| job.id == job_id);
        let job = job.ok_or_else(|| Refusal::not_found(format!("Job run {job_id} doesn't exist.")))?;
        Ok(json!({"jobRun": cluster.describe_job(job)}))
    }

    pub(super) fn list_jobs(&self, id: &str, query: &Query) -> Reply {
        let (cluster, _) =
            self.read(id).map_err(|_| Refusal::invalid(format!("Invalid virtual cluster {id}.")))?;
        let wanted = |job: &&JobRun| {
            query.admits("states", job.state) && query.admits("name", job.name.as_deref().unwrap_or(""))
        };
        let mut jobs: Vec<&JobRun> = cluster.jobs.iter().filter(wanted).collect();
        jobs.sort_by_key(|job| &job.id);
        self.page(
            "jobRuns",
            query,
            jobs.into_iter().map(|job| (job.id.as_str(), || cluster.describe_job(job))),
        )
    }
}
