# Takes the planner through all of its passes.
include: model.yaml
mesh: {pp: 2, dp: 2}
ops: [loss = mean(layers)]
outputs: [loss]
layouts: {x: {dp: S(0)}}
backward: loss
optimizer: sgd
microbatches: 2
pipeline: {axis: pp, schedule: 1f1b, stages: [layers.1]}
hardware: {memory: 900 kB}
