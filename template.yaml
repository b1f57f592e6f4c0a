AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: trueup keeps data-platform infrastructure true to its declaration.

Parameters:
  VerifyRequests:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether a request's stack must exist and be mid-operation.
  EnabledKinds:
    Type: CommaDelimitedList
    Default: EmrVirtualCluster,EmrCluster,EmrCapacity,Network,SecretStore,SecretRef,AksCluster
    Description: The types that may be declared, without "Custom::".
  PassableRoles:
    Type: CommaDelimitedList
    Default: EMR_DefaultRole,EMR_DefaultRole_V2,EMR_EC2_DefaultRole,EMR_AutoScaling_DefaultRole
    Description: Names of the roles that clusters may be given. A * stands for any text.
  ReadableSecretPrefixes:
    Type: CommaDelimitedList
    Default: trueup-example
    Description: Prefixes of the names of the secrets that declarations may read.
  ScaleRequestSources:
    Type: CommaDelimitedList
    Default: trueup.cli
    Description: The event sources that may send a Scale Request. A * stands for any text.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]
    Description: How long the functions' logs are kept.

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: 128
    Environment:
      Variables:
        TRUEUP_INSTALLATION: !Ref AWS::StackName
        TRUEUP_TABLE: !Ref Table
        TRUEUP_URGENT_QUEUE: !Ref UrgentQueue
        TRUEUP_ROUTINE_QUEUE: !Ref RoutineQueue
        TRUEUP_VERIFY_REQUESTS: !Ref VerifyRequests
        TRUEUP_ENABLED_KINDS: !Join [",", !Ref EnabledKinds]
        TRUEUP_PASSABLE_ROLES: !Join [",", !Ref PassableRoles]
        TRUEUP_READABLE_SECRET_PREFIXES: !Join [",", !Ref ReadableSecretPrefixes]
        TRUEUP_SCALE_REQUEST_SOURCES: !Join [",", !Ref ScaleRequestSources]

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: lane, AttributeType: S}
        - {AttributeName: due_at, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: lane, KeyType: HASH}
            - {AttributeName: due_at, KeyType: RANGE}
          Projection:
            ProjectionType: INCLUDE
            NonKeyAttributes: [wake, urgent_at, next_check, rescue_at]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  UrgentQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360  # six times the timeout of ReconcileFunction
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt UrgentDeadLetters.Arn
        maxReceiveCount: 5

  RoutineQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360  # six times the timeout of ReconcileFunction
      SqsManagedSseEnabled: true
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt RoutineDeadLetters.Arn
        maxReceiveCount: 5

  UrgentDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  RoutineDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  EventDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # Its ARN is the service token. Nothing that would replace this function may ever change.
  CustomResourceFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: trueup-custom-resource
    Properties:
      Description: Verifies and records CloudFormation's requests
      CodeUri: .
      Timeout: 90
      Role: !GetAtt CustomResourceRole.Arn
      LoggingConfig:
        LogGroup: !Ref CustomResourceLogs
      EventInvokeConfig:
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt EventDeadLetters.Arn

  CustomResourceLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  CustomResourceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: trueup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CustomResourceLogs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt UrgentQueue.Arn, !GetAtt EventDeadLetters.Arn]
              - Effect: Allow
                Action: cloudformation:DescribeStacks
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: trueup-reconcile
    Properties:
      Description: Takes one step for one resource; the only function that changes the cloud
      CodeUri: .
      Timeout: 60
      Role: !GetAtt ReconcileRole.Arn
      LoggingConfig:
        LogGroup: !Ref ReconcileLogs
      RecursiveLoop: Allow  # each step queues the next
      Events:
        Urgent:
          Type: SQS
          Properties:
            Queue: !GetAtt UrgentQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        Routine:
          Type: SQS
          Properties:
            Queue: !GetAtt RoutineQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: 5

  ReconcileLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: trueup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReconcileLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchWriteItem, dynamodb:DeleteItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                Resource: [!GetAtt UrgentQueue.Arn, !GetAtt RoutineQueue.Arn]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt UrgentQueue.Arn
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              - Effect: Allow
                Action: [cloudformation:DescribeStackResource, cloudformation:DescribeStacks]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Effect: Allow
                Action:
                  - emr-containers:CreateVirtualCluster
                  - emr-containers:DeleteVirtualCluster
                  - emr-containers:DescribeVirtualCluster
                  - emr-containers:ListVirtualClusters
                  - emr-containers:TagResource
                  - emr-containers:UntagResource
                Resource: "*"

  DriftFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: trueup-drift
    Properties:
      Description: Wakes what is due, within the API quota
      CodeUri: .
      Timeout: 120
      Role: !GetAtt DriftRole.Arn
      LoggingConfig:
        LogGroup: !Ref DriftLogs
      EventInvokeConfig:
        MaximumRetryAttempts: 0  # the next minute does the same work
        MaximumEventAgeInSeconds: 60
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  DriftLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  DriftRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: trueup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt DriftLogs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/due
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt UrgentQueue.Arn, !GetAtt RoutineQueue.Arn]

  ScaleFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: trueup-scale
    Properties:
      Description: Hands events to the resources that they concern
      CodeUri: .
      Timeout: 60
      Role: !GetAtt ScaleRole.Arn
      LoggingConfig:
        LogGroup: !Ref ScaleLogs
      EventInvokeConfig:
        DestinationConfig:
          OnFailure:
            Type: SQS
            Destination: !GetAtt EventDeadLetters.Arn
      Events:
        Emr:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.emr]
              detail-type:
                - EMR Cluster State Change
                - EMR Instance Fleet Provisioning
                - EMR Instance Fleet Resize
                - EMR Instance Fleet State Change
                - EMR Instance Group Provisioning
                - EMR Instance Group Resize
                - EMR Instance Group State Change
        Alarms:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudwatch]
              detail-type: [CloudWatch Alarm State Change]
        Requests:
          Type: EventBridgeRule
          Properties:
            Pattern:
              detail-type: [Scale Request]

  ScaleLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ScaleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: trueup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ScaleLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchWriteItem, dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt UrgentQueue.Arn, !GetAtt EventDeadLetters.Arn]
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default

Outputs:
  ServiceToken:
    Description: The ServiceToken of every trueup resource.
    Value: !GetAtt CustomResourceFunction.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
  Table:
    Value: !Ref Table
  UrgentQueue:
    Value: !Ref UrgentQueue
  RoutineQueue:
    Value: !Ref RoutineQueue
  CustomResourceFunction:
    Value: !Ref CustomResourceFunction
  ReconcileFunction:
    Value: !Ref ReconcileFunction
  DriftFunction:
    Value: !Ref DriftFunction
  ScaleFunction:
    Value: !Ref ScaleFunction
