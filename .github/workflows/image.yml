name: image

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  compose:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - run: docker compose up --build --wait
      - name: It classifies
        run: |
          curl --fail-with-body -F file=@examples/bark.wav 'localhost:8000/classify?task=esc50' --output reply.json
          jq --exit-status '.label == "dog"' reply.json
      - name: It is not root, and has no CUDA library
        run: |
          test "$(docker compose exec -T auricle id -u)" = 10001
          found=$(docker compose exec -T auricle find /opt/auricle -name 'libcudart*' -o -name 'libcublas*' -o -name 'libcudnn*')
          test -z "$found"
      - name: A write outlives the container
        run: |
          docker compose cp adapters_store/esc50.safetensors auricle:/tmp/
          docker compose exec -T auricle auricle tasks publish /tmp/esc50.safetensors --task kept
          docker compose up --wait --force-recreate auricle
          curl --fail-with-body localhost:8000/tasks/kept
      - name: Prometheus scrapes it, and Grafana has the dashboard
        run: |
          timeout 90 sh -c "until curl -s 'localhost:9090/api/v1/query?query=auricle_ready' | jq -e '.data.result[0].value[1] == \"1\"'; do sleep 3; done"
          curl --fail 'localhost:3000/api/search?query=auricle' | jq --exit-status 'length > 0'
      - run: docker compose run --rm train
      - if: failure()
        run: docker compose logs

  variants:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {device: cuda, extras: s3}
          - {device: cpu, extras: "s3,ray"}
    steps:
      - uses: actions/checkout@v7
      - name: Make room for the CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: >-
          docker build --file docker/Dockerfile --target offline --tag auricle
          --build-arg DEVICE=${{ matrix.device }} --build-arg EXTRAS=${{ matrix.extras }} .
      - name: It classifies with no network
        run: |
          docker run --rm --network none --volume "$PWD/examples:/examples:ro" auricle \
            classify /examples/bark.wav --task esc50 > reply.txt
          grep dog reply.txt
