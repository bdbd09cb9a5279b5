# At https://api.slack.com/apps: Create New App, From a manifest, and paste this.
display_information:
  name: stanch
  description: Diagnoses alerts, and fixes them when you say yes
features:
  bot_user:
    display_name: stanch
oauth_config:
  scopes:
    bot:
      - chat:write
      # For the chart.
      - files:write
      # To hear replies in its threads, in public and private channels.
      - channels:history
      - groups:history
settings:
  event_subscriptions:
    bot_events: [message.channels, message.groups]
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false
