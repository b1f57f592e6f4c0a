AWSTemplateFormatVersion: "2010-09-09"
Description: A secret store with a generated password, and a reference to one of its keys.

Parameters:
  StoreName:
    Type: String
    Default: trueup-example
    Description: For the reference to work, it must be within the installation's ReadableSecretPrefixes.

Resources:
  Store:
    Type: Custom::SecretStore
    Properties:
      ServiceToken: !ImportValue trueup-ServiceToken
      Name: !Ref StoreName
      RecoveryWindowInDays: 7
      Secrets:
        database:
          host: db.example.com
          username: analytics
          password:
            Generate: {Length: 32, ExcludeCharacters: '"@/'}
        emr/kerberos:
          kdcAdminPassword:
            Generate: {ExcludePunctuation: true}
      Tags:
        team: data

  DatabaseHost:
    Type: Custom::SecretRef
    Properties:
      ServiceToken: !ImportValue trueup-ServiceToken
      Store: !Ref Store
      Path: database
      Key: host

  # A parameter's value is public, so this takes the host and not the password.
  HostParameter:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: !GetAtt DatabaseHost.Value

Outputs:
  Store:
    Value: !Ref Store
  DatabaseSecretArn:
    Value: !GetAtt Store.Arn.database
  HostParameter:
    Value: !Ref HostParameter
