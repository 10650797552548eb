model: {provider: custom, default: scripted, base_url: http://127.0.0.1:39687/v1, context_length: 200000}
approvals: {unattended: park}
learning: {enabled: false}
hooks: {on_session_end: [{command: "true"}]}
nous: {client_id: sample}
