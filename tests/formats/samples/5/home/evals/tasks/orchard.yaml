version: 2
prompt: Plan the orchard.
follow_ups:
- I grow quinces.
- Weed.
written:
  plan.txt: ''
