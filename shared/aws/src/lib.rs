//! trueup's table, queues, bus and answers on AWS.
