# The identity of cgl's pods. On EKS the annotation gives them a role with access to the bucket.
# Elsewhere, delete it and make the secret that the jobs name:
#   kubectl create secret generic cgl-s3 --from-env-file=s3.env
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cgl
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ROLE
