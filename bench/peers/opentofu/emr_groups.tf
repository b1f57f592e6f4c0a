resource "aws_emr_cluster" "this" {
  name          = "peer-groups"
  release_label = "emr-7.9.0"
  applications  = ["Spark"]
  service_role  = "EMR_DefaultRole"

  ec2_attributes {
    instance_profile = "EMR_EC2_DefaultRole"
  }

  master_instance_group {
    instance_type = "m5.xlarge"
  }

  core_instance_group {
    instance_type  = "m5.xlarge"
    instance_count = 2
  }

  # EMR chooses one, and the provider would replace the cluster for it.
  lifecycle {
    ignore_changes = [os_release_label]
  }
}

resource "aws_emr_instance_group" "workers" {
  cluster_id     = aws_emr_cluster.this.id
  name           = "workers"
  instance_type  = "m5.xlarge"
  instance_count = 4
}
