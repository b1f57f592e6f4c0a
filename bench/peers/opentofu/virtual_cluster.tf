resource "aws_emrcontainers_virtual_cluster" "this" {
  name = "peer"
  tags = { team = "data" }

  container_provider {
    id   = "peer"
    type = "EKS"
    info {
      eks_info {
        namespace = "emr"
      }
    }
  }
}
