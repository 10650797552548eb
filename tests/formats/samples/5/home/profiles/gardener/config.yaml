model: {provider: custom, default: scripted, base_url: http://127.0.0.1:39687/v1, context_length: 200000}
