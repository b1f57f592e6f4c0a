//! Keeps a flood of events for one resource from using up the API quota that all resources share.

use jiff::SignedDuration;

use super::Step;

/// So many inputs at once, or so many scale requests within the window, are a flood.
const FLOOD: usize = 20;
const WINDOW: SignedDuration = SignedDuration::from_secs(10);
/// Every step reads the cloud, and EMR allows an account one `DescribeCluster` a second.
const SHORTEST_STEP_IN_A_FLOOD: SignedDuration = SignedDuration::from_secs(2);

impl Step<'_> {
    /// The one wait in a step. Each input sends a wake-up of its own, so only a lease can hold them off.
    pub(super) async fn pace(&self, inputs_taken: usize) {
        let recent = self.record.seen.count_since(self.started_at - WINDOW);
        let left = SHORTEST_STEP_IN_A_FLOOD - self.now().duration_since(self.started_at);
        if inputs_taken > 0 && inputs_taken.max(recent) >= FLOOD && left.is_positive() {
            self.ports.clock.sleep(left).await;
        }
    }
}
