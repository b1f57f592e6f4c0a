AWSTemplateFormatVersion: "2010-09-09"
Description: An EMR on EKS virtual cluster, which trueup recreates if it is deleted.

Parameters:
  EksClusterName:
    Type: String
    Default: analytics
    Description: An EKS cluster that exists. In the sandbox, any name will do.
  Namespace:
    Type: String
    Default: emr
    Description: A namespace that holds no other virtual cluster.

Resources:
  Spark:
    Type: Custom::EmrVirtualCluster
    Properties:
      ServiceToken: !ImportValue trueup-ServiceToken
      ContainerProvider:
        Id: !Ref EksClusterName
        Info:
          EksInfo:
            Namespace: !Ref Namespace
      Tags:
        team: data

Outputs:
  VirtualClusterId:
    Value: !Ref Spark
  Name:
    Value: !GetAtt Spark.Name
