# The endpoint, region and credentials come from the sandbox's variables.
provider "aws" {
  # So that a plan's calls are those for its resources alone.
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
