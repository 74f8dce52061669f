# The nightly run, inside the cluster that it tests. It needs Kubernetes 1.29 or later, rbac.yaml,
# the ConfigMap nightly-tests and the Secret nightly-upload. See docs/nightly.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
  namespace: shakedown
spec:
  schedule: "17 1 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      # Both are the number of parts plus one. The pod with index 0 merges and uploads.
      completions: 3
      parallelism: 3
      # The parts are interrupted after nine tenths of this time, and what they have is reported.
      activeDeadlineSeconds: 21600
      completionMode: Indexed
      # A pod that fails is not run again, and does not stop the others.
      backoffLimitPerIndex: 0
      # A pod that is being deleted gets the time to send its results.
      podReplacementPolicy: Failed
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: shakedown
          restartPolicy: Never
          terminationGracePeriodSeconds: 180
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: shakedown
              # The name that you gave to "shakedown push-image".
              image: registry.example.com/shakedown:1
              command:
                - /shakedown
                - nightly
                - --namespace=$(NAMESPACE)
                - --job=$(JOB)
                - --index=$(JOB_COMPLETION_INDEX)
                - --cleanup-older-than=24h
              # After "--" come the flags of "shakedown run". Paths are those in the ConfigMap.
              args: [--, --matrix=matrix.yaml, --parallel=2]
              workingDir: /tests
              env:
                - name: NAMESPACE
                  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                - name: JOB
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
                - name: SHAKEDOWN_HOME
                  value: /tmp/home
              envFrom:
                # Without it the pods start, and say at once that no destination is set.
                - secretRef: {name: nightly-upload, optional: true}
              resources:
                requests: {cpu: 100m, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tests, mountPath: /tests, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: tests
              configMap: {name: nightly-tests}
            - name: tmp
              emptyDir: {}
