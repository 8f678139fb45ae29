# Example Prometheus rules for the /metrics of sluiced --listen. Every peer reports the same branch, hence `max by`.
groups:
  - name: sluice
    rules:
      - alert: SluiceBranchHeld
        expr: max by (repo, branch, kind) (sluice_branch_held{kind!="paused"}) == 1
        for: 10m
        annotations:
          summary: "{{ $labels.repo }} {{ $labels.branch }} is held ({{ $labels.kind }})"
          description: sluicectl status gives the reason and the way out.
      - alert: SluiceOldSubmission
        expr: max by (repo, branch) (sluice_oldest_submission_age_seconds) > 3600
        for: 5m
        annotations:
          summary: "A submission to {{ $labels.repo }} {{ $labels.branch }} has waited {{ $value | humanizeDuration }}"
          description: sluicectl status says what it waits for.
      - alert: SluiceWritesRefused
        expr: sluice_writes_refused == 1
        for: 5m
        annotations:
          summary: "The remote of {{ $labels.repo }} refuses what {{ $labels.instance }} writes"
          description: sluicectl status and its log quote the remote.
      - alert: SluiceRepositoryUnreadable
        expr: sluice_repo_up == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.repo }}"
          description: Its log gives the cause, and sluicectl doctor probes the remote.
