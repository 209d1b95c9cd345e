# Copy to .gitlab-ci.yml in a fork of pollbench. The runner reaches the hosts of lab.yml by SSH.
performance:
  tags: [lab]
  timeout: 3h
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    LAB: /etc/pollbench/lab.yml
    GIT_DEPTH: "0"
  script:
    - docs/examples/compare-builds.sh "$LAB" "$CI_MERGE_REQUEST_DIFF_BASE_SHA" results/ci
  artifacts:
    when: always
    paths: [results/ci]
    reports:
      junit: results/ci/junit.xml
