AWSTemplateFormatVersion: "2010-09-09"
Description: An AKS cluster with a system pool, a worker pool and a Spot pool.

# The defaults work in the sandbox. For Azure, give your own ids.
Parameters:
  SubscriptionId:
    Type: String
    Default: 00000000-0000-0000-0000-000000000000
  ResourceGroupName:
    Type: String
    Default: analytics
    Description: A resource group that already exists.
  TenantId:
    Type: String
    Default: 11111111-1111-1111-1111-111111111111
  ClientId:
    Type: String
    Default: 22222222-2222-2222-2222-222222222222
    Description: An Entra application that trusts the role of trueup's reconcile function.

Resources:
  Cluster:
    Type: Custom::AksCluster
    Properties:
      ServiceToken: !ImportValue trueup-ServiceToken
      Name: analytics
      SubscriptionId: !Ref SubscriptionId
      ResourceGroupName: !Ref ResourceGroupName
      Location: westeurope
      Credentials:
        TenantId: !Ref TenantId
        ClientId: !Ref ClientId
      NodePools:
        - Name: system
          Mode: System
          InstanceType: Standard_D4ds_v5
          MinNodes: 2
          MaxNodes: 3
        - Name: workers
          InstanceType: Standard_D8ds_v5
          MinNodes: 0
          MaxNodes: 10
          DesiredNodes: 1
          Labels:
            workload: services
        - Name: batch
          InstanceType: Standard_E8ds_v5
          Spot: true
          MinNodes: 0
          MaxNodes: 40
          Taints:
            - {Key: workload, Value: batch, Effect: NoSchedule}
      Tags:
        team: data

Outputs:
  ClusterId:
    Value: !Ref Cluster
  Endpoint:
    Value: !GetAtt Cluster.Endpoint
  NodePools:
    Value: !GetAtt Cluster.NodePools
  KubeconfigSecretArn:
    Value: !GetAtt Cluster.KubeconfigSecretArn
