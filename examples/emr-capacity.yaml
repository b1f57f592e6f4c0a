AWSTemplateFormatVersion: "2010-09-09"
Description: Scaling for a cluster that already runs. Deleting this stack leaves the cluster as it is

Parameters:
  ClusterId:
    Type: String
    Description: The cluster's id, which starts with j-
  Target:
    Type: String
    Default: workers
    Description: The name of a task group or fleet

Resources:
  Workers:
    Type: Custom::EmrCapacity
    Properties:
      ServiceToken: !ImportValue trueup-ServiceToken
      ClusterId: !Ref ClusterId
      Scaling:
        - Target: !Ref Target
          Capacity: 2
          Min: 0
          Max: 40
          Schedules:
            - {Name: nightly, Start: "0 1 * * MON-FRI", Duration: 4h, TimeZone: Europe/Berlin, Capacity: 20}
