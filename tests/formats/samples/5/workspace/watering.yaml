version: 2
prompt: Water.
said: [Watered]
check: 'true'
