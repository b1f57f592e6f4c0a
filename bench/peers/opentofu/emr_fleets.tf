resource "aws_emr_cluster" "this" {
  name          = "peer-fleets"
  release_label = "emr-7.9.0"
  applications  = ["Spark"]
  service_role  = "EMR_DefaultRole"

  ec2_attributes {
    instance_profile = "EMR_EC2_DefaultRole"
  }

  master_instance_fleet {
    target_on_demand_capacity = 1
    instance_type_configs {
      instance_type = "m5.xlarge"
    }
  }

  core_instance_fleet {
    target_on_demand_capacity = 2
    instance_type_configs {
      instance_type = "m5.xlarge"
    }
  }

  # EMR chooses one, and the provider would replace the cluster for it.
  lifecycle {
    ignore_changes = [os_release_label]
  }
}

resource "aws_emr_instance_fleet" "workers" {
  cluster_id                = aws_emr_cluster.this.id
  name                      = "workers"
  target_on_demand_capacity = 4
  instance_type_configs {
    instance_type = "m5.xlarge"
  }
}
